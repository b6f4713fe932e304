// Compaction keeps the count of failures, however threads' records interleave.

#include "schema/journal/retention.hpp"

#include <gtest/gtest.h>

#include "schema/journal/writer.hpp"
#include "schema/model/encoding.hpp"

namespace cutape::journal {
namespace {

TEST(Retention, AnEventsLastRecordStaysLast) {
  std::string records;
  const auto add = [&](std::uint64_t sequence, std::uint64_t failures) {
    Occurrence occurrence{{}, 0, failures};
    occurrence.event.call = 1;
    occurrence.event.sequence = sequence;
    occurrence.event.flags = failures > 0 ? Flag::returned : 0;
    append_record(records, RecordKind::occurrence, bytes_of(occurrence));
  };
  // Three threads fail before the first one to make the call has written its entry.
  for (const std::uint64_t sequence : {2, 3, 4}) add(sequence, 1);
  add(1, 0);
  add(1, 1);

  std::map<std::uint64_t, std::uint64_t> failures;
  const std::string kept = Retention(records, {}, 1 << 20).kept(/*count_evicted=*/true);
  for_each_record(kept, [&](RecordKind kind, std::string_view payload) {
    const auto occurrence = load<Occurrence>(payload);
    if (kind == RecordKind::occurrence) failures[occurrence.event.sequence] = occurrence.failures;
  });
  EXPECT_EQ(failures, (std::map<std::uint64_t, std::uint64_t>{{1, 3}, {2, 1}}));
}

}  // namespace
}  // namespace cutape::journal
