// Draws the times of a `replay --all`, from the data that times.cpp writes. page.js follows it.

function drawKey({conclusion, substituted}, side) {
  const caveat = `. The library's first choice ran in place of the job's in ${
      substituted.toLocaleString('en')} of the calls.`;
  return html(
      'p', {class: 'key'}, html('span', {class: `side${side}`}, '\u25a0 '), conclusion,
      substituted ? caveat : '');
}

// A row for each call, with a bar for each release. A bar is the time of all the call's occurrences.
function drawTimes({sides, gpu, calls, total}) {
  if (!calls.length) return;
  const [left, right, bar, letters] = [500, 980, 13, 76];
  const down = bar * sides.length + 7;
  const longest = Math.max(1e-3, ...calls.flatMap(({count, cells}) => cells.map(({us}) => us * count)));
  const rows = calls.flatMap(({call, summary, count, cells}, row) => {
    const name = summary.length > letters ? summary.slice(0, letters - 1) + '\u2026' : summary;
    const bars = cells.flatMap(({side, release, us, verdict, change}) => {
      const [y, width] = [row * down + side * bar + 2, (right - left) * us * count / longest];
      const remark = verdict !== 'passed' ? verdict : change !== 'none' ? change : '';
      const words =
          [us ? `${count.toLocaleString('en')} \u00d7 ${time(us)}` : '', remark].filter(Boolean).join(', ');
      return [
        svg('rect', {class: `mark side side${side}`, x: left, y, width, height: bar - 2},
            svg('title', {}, `${release}: ${time(us * count)} in all`)),
        svg('text',
            {class: !remark          ? 'faint' :
                 remark === 'faster' ? 'good' :
                                       'bad',
             x: left + width + 6,
             y: y + 9},
            words)
      ];
    });
    return [
      svg('a', {href: '#call=' + call},
          svg('text', {x: left - 10, y: row * down + down / 2 + 2, 'text-anchor': 'end'}, name,
              svg('title', {}, summary))),
      ...bars
    ];
  });
  const shown = calls.length < total ?
      ` Of ${total.toLocaleString('en')} calls, these are the ones that fail, are slower or take longest.` :
      '';
  find('times').append(
      html('h2', {}, 'GPU time'), ...sides.map(drawKey),
      html(
          'p', {class: 'faint'},
          `Each bar is a call's count in the job, times its time in a replay on ${gpu}.${shown}`),
      html(
          'div', {class: 'scroll'},
          svg('svg', {
            viewBox: `0 0 ${right + 190} ${calls.length * down + 2}`,
            role: 'img',
            'aria-label': 'GPU time by call and release'
          },
              rows)));
}
