// Draws the page from the data that html.cpp writes. It follows elements.js.

const text = (number) => data.texts[number] ?? '';
const rowsAtOnce = 200;

const link = (id) => html('a', {href: '#call=' + encodeURIComponent(id)}, id);

function scaled(value, units) {
  const step = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(value) / 3)));
  return `${Number((value / 1000 ** step).toPrecision(3))} ${units[step]}`;
}
const time = (microseconds) => scaled(microseconds, ['\u00b5s', 'ms', 's']);
const size = (bytes) => scaled(bytes, ['B', 'kB', 'MB', 'GB']);

function drawFindings() {
  for (const finding of data.findings) {
    find('findings')
        .append(html(
            'div', {class: 'finding ' + finding.severity}, `${finding.severity} \u00b7 ${finding.rule}`,
            html('p', {}, finding.message), fields([
              ['fault', finding.fault], ['in', finding.where], ['source', finding.source],
              ['layer', finding.layer], ['evidence', finding.evidence.join('\n')],
              ['call', finding.call && link(finding.call)], ['next', finding.next]
            ])));
  }
  if (!data.findings.length) find('findings').append(html('p', {}, 'No rule found anything wrong.'));
  for (const gap of data.gaps) find('findings').append(html('p', {class: 'faint'}, gap));
}

// A row for each layer in which damage began, and a bar over the iterations for which it stayed.
function drawEpisodes() {
  if (!data.episodes.length) return;
  const names = [...new Set(data.episodes.map(({row}) => row))].sort(
      (one, other) => one.localeCompare(other, 'en', {numeric: true}));
  const last = Math.max(...data.episodes.map(({first, length, after}) => first + length - 1 + after));
  const bars = [...data.episodes]
                   .sort((one, other) => one.serious - other.serious)
                   .map((each) => ({
                          row: names.indexOf(each.row),
                          first: each.first,
                          last: each.first + each.length - 1,
                          href: '#call=' + each.call,
                          class: `episode ${each.serious ? 'bad' : 'note'} ${each.made ? '' : 'received'}`,
                          title: `call ${each.call} ${each.made ? 'made' : 'received'} it; ${each.course}`
                        }));
  find('episodes')
      .append(
          html('h2', {}, 'Where NaN or Inf began'),
          html(
              'p', {class: 'faint'},
              'Red matters, and grey is harmless or only follows. The call made the damage of a solid bar, ' +
                  'and received that of a hollow one.'),
          html(
              'div', {class: 'scroll'},
              drawIterations(names, last, bars, 'Episodes over iterations and layers')));
}

function drawLibraries() {
  for (const process of data.processes) {
    const rows = process.libraries.map(
        ([name, version, path, isInConflict]) => html(
            'tr', {class: isInConflict ? 'bad conflict' : ''},
            [name, version + (isInConflict ? ' (conflict)' : ''), path].map((cell) => html('td', {}, cell))));
    const hasConflict = process.libraries.some((library) => library[3]);
    const main = process.libraries.filter(([name]) => /^lib(cudnn|cublasLt)\.so/.test(name))
                     .map(([name, version]) => `${name} ${version}; `)
                     .join('');
    find('libraries')
        .append(html(
            'details', hasConflict ? {open: ''} : {},
            html('summary', {}, main, `${process.label} ${process.about}`),
            html('div', {class: 'scroll'}, html('table', {}, rows))));
  }
}

function drawRows(limit = rowsAtOnce) {
  const words = find('search').value.toLowerCase().split(/\s+/).filter(Boolean);
  const showsAll = find('all').checked;
  const matches = data.calls.filter((call) => {
    call.words ??= [call.id, text(call.function), text(call.status), call.summary].join(' ').toLowerCase();
    return (showsAll || call.matters) && words.every((word) => call.words.includes(word));
  });
  find('rows').replaceChildren(...matches.slice(0, limit).map((call) => {
    const row = html(
        'tr', {class: call.failed || call.damaged ? 'bad' : ''}, html('td', {}, link(call.id)),
        html('td', {class: 'number'}, call.count.toLocaleString('en')),
        [text(call.status), text(call.function), call.summary].map((cell) => html('td', {}, cell)));
    row.onclick = (event) => {
      event.preventDefault();
      choose(call);
    };
    return row;
  }));
  const left = data.callCount - data.calls.length;
  find('matches').textContent =
      `${matches.length} of ${data.calls.length}` + (left ? `; ${left} more are only in the trace` : '');
  find('more').hidden = matches.length <= limit;
  find('more').onclick = () => drawRows(limit + 5 * rowsAtOnce);
}

// A branch is drawn when it is opened, since a graph spells out to thousands of lines.
function treeRows(number, depth) {
  const [, ...pairs] = data.nodes[number];
  const rows = [];
  for (let at = 0; at < pairs.length; at += 2) {
    const name = text(pairs[at]) + ': ';
    const value = pairs[at + 1];
    if (value >= 0 || data.nodes[~value].length === 1) {
      rows.push(html(
          'div', {}, html('span', {class: 'faint'}, name), text(value >= 0 ? value : data.nodes[~value][0])));
      continue;
    }
    const branch = html(
        'details', {},
        html('summary', {}, html('span', {class: 'faint'}, name), text(data.nodes[~value][0])));
    branch.ontoggle = () => branch.children.length > 1 || branch.append(...treeRows(~value, depth + 1));
    branch.open = depth < 1;
    if (branch.open) branch.ontoggle();
    rows.push(branch);
  }
  return rows;
}

// Operations in columns, each after all that it reads from. A real tensor has a box, and a virtual one is a
// line.
function graphBoxes({tensors, operations}) {
  const boxes = operations.map(({name, ports}) => ({name, ports, inputs: [], column: 1}));
  const writers =
      new Map(boxes.flatMap((box) => box.ports.filter((port) => port[2]).map(([, uid]) => [uid, box])));
  for (const box of [...boxes]) {
    for (const [role, uid, isWritten] of box.ports) {
      const [shape, isVirtual, label] = tensors[uid] ?? ['', true];
      const own = {name: label || `${role} #${uid}`, shape, inputs: isWritten ? [box] : [], column: 0};
      if (isWritten) box.result = shape;
      if (isWritten ? !isVirtual : !writers.has(uid)) boxes.push(own);
      if (!isWritten) box.inputs.push(writers.get(uid) ?? own);
    }
  }
  // Bounded, since a damaged graph may have a cycle.
  for (let round = 0; round < Math.min(operations.length + 1, 200); ++round) {
    for (const box of boxes)
      for (const input of box.inputs) box.column = Math.max(box.column, input.column + 1);
  }
  for (const box of boxes)
    for (const input of box.inputs)
      if (!input.ports) input.column = box.column - 1;
  return boxes;
}

// Gives each box its place. A line that skips a column passes it in a slot of its own, so lines bend only
// between columns and never run behind a box. Returns the boxes and the slots.
function placeBoxes(boxes, {across, down}) {
  const slotHeight = 12;
  const all = [...boxes];
  for (const box of boxes) box.way = [box];
  for (const box of boxes) {
    // In a damaged graph, a line may lead backwards.
    box.inputs = box.inputs.filter((input) => input.column < box.column).map(({way, column}) => {
      while (column + way.length < box.column) {
        way.push({isSlot: true, column: column + way.length, inputs: [way.at(-1)]});
        all.push(way.at(-1));
      }
      return way[box.column - column - 1];
    });
  }
  const columns = [];
  for (const each of all) (columns[each.column] ??= []).push(each);
  for (const column of columns.filter(Boolean)) {
    for (const each of column)
      each.wanted =
          each.inputs.length ? each.inputs.reduce((sum, {y}) => sum + y, 0) / each.inputs.length : 1e9;
    let top = 4;
    for (const each of column.sort((one, other) => one.wanted - other.wanted)) {
      const room = each.isSlot ? slotHeight : down;
      [each.x, each.y] = [8 + each.column * across, top + room / 2];
      top += room;
    }
  }
  return all;
}

function drawGraph(graph) {
  const [width, height, across, down] = [150, 34, 190, 44];
  const boxes = graphBoxes(graph);
  const placed = placeBoxes(boxes, {across, down});
  const lines = placed.flatMap((to) => to.inputs.map((from) => {
    const middle = (from.x + width + to.x) / 2;
    const bend = `M${from.x + width} ${from.y} C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
    return svg('path', {class: 'line', d: to.isSlot ? `${bend} H${to.x + width}` : bend});
  }));
  const furthest = (side) => placed.reduce((most, each) => Math.max(most, each[side]), 0);
  const shapes = boxes.map(
      (box) =>
          svg('g', {transform: `translate(${box.x} ${box.y - height / 2})`},
              svg('rect', {class: box.ports ? 'operation' : 'tensor', width, height, rx: box.ports ? 8 : 0}),
              svg('text', {x: 7, y: 14}, box.name),
              svg('text', {class: 'faint', x: 7, y: 28}, box.shape ?? box.result ?? '')));
  return html(
      'div', {class: 'scroll'},
      svg('svg', {
        width: furthest('x') + width + 8,
        height: furthest('y') + down / 2 + 4,
        role: 'img',
        'aria-label': 'The operation graph'
      },
          lines, shapes));
}

function drawCall(call) {
  const parts = [
    html('h2', {}, `Call ${call.id} \u00b7 ${text(call.function)}`), fields([
      ['summary', call.summary], ['status', text(call.status)], ['reason', text(call.message)],
      ['inferred', text(call.inferred)], ['layer', text(call.layer)]
    ])
  ];
  if (call.graph !== undefined && data.graphs[call.graph].operations.length)
    parts.push(html('h3', {}, 'operation graph'), drawGraph(data.graphs[call.graph]));
  parts.push(html('h3', {}, 'arguments'), html('div', {class: 'scroll tree'}, treeRows(call.tree, 0)));
  if (call.stack !== undefined)
    parts.push(
        html('h3', {}, text(call.stackTitle)),
        html('pre', {class: 'scroll'}, data.stacks[call.stack].map(text).join('\n')));
  find('call').replaceChildren(...parts);
}

function choose(call) {
  history.replaceState(null, '', '#call=' + call.id);
  drawCall(call);
  find('call').scrollIntoView();
}

// Both axes are logarithmic, and no workspace at all stands at the left edge.
function drawSweep({call, trials, missing}) {
  const [left, right, top, bottom] = [70, 740, 12, 240];
  const ran = trials.filter((trial) => trial.gpu_us > 0);
  const bytes = (trial) => Math.log10(Math.max(trial.workspace_bytes ?? 0, 1));
  const most = Math.max(3, Math.ceil(Math.max(...ran.map(bytes))));
  const [fastest, slowest] = [
    Math.floor(Math.log10(Math.min(...ran.map((trial) => trial.gpu_us)))),
    Math.floor(Math.log10(Math.max(...ran.map((trial) => trial.gpu_us)))) + 1
  ];
  const x = (power) => left + (right - left) * power / most;
  const y = (power) => bottom - (bottom - top) * (power - fastest) / (slowest - fastest);
  const parts = [
    svg('text', {x: right, y: bottom + 34, 'text-anchor': 'end'}, 'workspace'),
    svg('text', {x: left + 8, y: top + 12}, 'GPU time')
  ];
  for (let power = 0; power <= most; ++power)
    parts.push(
        svg('text', {class: 'faint', x: x(power), y: bottom + 18, 'text-anchor': 'middle'},
            power ? size(10 ** power) : 'none'));
  for (let power = fastest; power <= slowest; ++power) {
    parts.push(
        svg('path', {class: 'grid', d: `M${left} ${y(power)} H${right}`}),
        svg('text', {class: 'faint', x: left - 12, y: y(power) + 4, 'text-anchor': 'end'},
            time(10 ** power)));
  }
  const marks = ran.map(
      (trial) => svg(
          'circle', {
            class: `mark ${trial.tone} ${trial.job_choice ? 'own' : ''}`,
            cx: x(bytes(trial)),
            cy: y(Math.log10(trial.gpu_us)),
            r: trial.job_choice ? 7 : 4.5
          },
          svg('title', {},
              `${trial.candidate} on ${trial.library_version}: ${trial.verdict}, ${time(trial.gpu_us)}`)));
  const rows =
      trials.map((trial) => html('tr', {class: trial.tone}, [
                   trial.job_choice ? '*' : '', trial.library_version, trial.verdict,
                   trial.gpu_us ? time(trial.gpu_us) : '',
                   trial.gpu_us ? size(trial.workspace_bytes ?? 0) : '', trial.candidate, trial.reason
                 ].map((cell) => html('td', {}, String(cell ?? '').slice(0, 200)))));
  find('sweeps').append(
      html('h2', {}, 'Sweep of ', link(call)),
      html('p', {class: 'faint'}, 'Green passed and red did not. The ring is the job\'s choice.'),
      missing ? html('p', {}, `This sweep is incomplete: ${missing.slice(0, 500)}`) : '',
      ran.length ? svg('svg', {
        width: right + 30,
        height: bottom + 42,
        role: 'img',
        'aria-label': 'GPU time against workspace'
      },
                       parts, marks) :
                   '',
      html('div', {class: 'scroll'}, html('table', {}, rows)));
}

function drawTimeline() {
  const [width, lane] = [1140, 40];
  const events = data.lanes.flatMap((each) => each.events);
  if (!events.length) return find('timeline').append(html('p', {}, 'The trace holds none.'));
  const first = Math.min(...events.map(([, start]) => start));
  const span = Math.max(1, ...events.map(([, start, duration]) => start + duration - first));
  const parts = data.lanes.flatMap(
      (each, row) =>
          [svg('text', {class: 'faint', x: 4, y: row * lane + 14}, each.label),
           ...[...each.events].sort(([one], [other]) => other - one).map(([number, start, duration]) => {
             const call = data.calls[number];
             const bar =
                 svg('rect', {
                   class: `mark event ${
                       call.failed      ? 'bad' :
                           call.matters ? '' :
                                          'note'}`,
                   x: 4 + (start - first) / span * width,
                   y: row * lane + 20,
                   width: Math.max(call.failed ? 5 : 2, duration / span * width),
                   height: 14
                 },
                     svg('title', {},
                         `${text(call.function)}: ${call.summary}\n${text(call.status)}, ${
                             time(duration)} on the host`));
             bar.onclick = () => choose(call);
             return bar;
           })]);
  find('timeline')
      .append(
          html(
              'p', {class: 'faint'},
              `Each thread's last calls on the host, over ${
                  time(span)}. Blue computes, grey sets up and red failed.`),
          html(
              'div', {class: 'scroll'},
              svg('svg', {
                viewBox: `0 0 ${width + 16} ${data.lanes.length * lane + 4}`,
                role: 'img',
                'aria-label': 'The timeline'
              },
                  parts)));
}

// #call=ID opens a call, and #search=WORDS searches them all.
function followAddress(isFirst) {
  const address = new URLSearchParams(location.hash.slice(1));
  const id = address.get('call') ?? data.findings.find((finding) => finding.call)?.call;
  const call = data.calls.find((each) => each.id === id) ?? data.calls[0];
  if (address.has('search')) find('search').value = address.get('search');
  if (isFirst) find('all').checked = address.has('search') || !data.calls.some((each) => each.matters);
  drawRows();
  if (call) (address.has('call') ? choose : drawCall)(call);
}

find('name').textContent = data.name;
document.title = `cutape report: ${data.name}`;
drawFindings();
drawEpisodes();
drawLibraries();
drawTimes(data.times);
data.sweeps.forEach(drawSweep);
drawTimeline();
followAddress(true);
find('search').oninput = find('all').onchange = () => drawRows();
window.onhashchange = () => followAddress(false);
document.body.dataset.drawnAfterMs = Math.round(performance.now());
