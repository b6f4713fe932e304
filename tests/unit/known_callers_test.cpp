// A page that is forgotten sends every call from it through the loader's slow path.

#include "interpose/loader/known_callers.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace cutape::loader {
namespace {

using Owner = KnownCallers::Owner;
using Pages = std::map<std::uintptr_t, Owner>;

// Scattered over a few GB of libraries, as a framework's call sites are.
Pages add_pages(KnownCallers& known, unsigned seed, std::size_t count) {
  std::mt19937_64 random(seed);
  Pages pages;
  while (pages.size() < count)
    pages[0x7f0000000000 + (random() % (1 << 20) << 12)] = random() % 2 == 0 ? Owner::job : Owner::vendor;
  for (const auto& [page, owner] : pages) known.add(page + random() % 4096, owner);
  return pages;
}

TEST(KnownCallers, HundredsOfPagesAreAllKept) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    KnownCallers known;
    for (const auto& [page, owner] : add_pages(known, seed, 256))
      ASSERT_EQ(known.find(page + 4095), owner) << "seed " << seed;
  }
}

TEST(KnownCallers, AFullTableForgetsButIsNeverWrong) {
  KnownCallers known;
  const Pages pages = add_pages(known, 1, 20'000);
  std::size_t forgotten = 0;
  for (const auto& [page, owner] : pages) {
    if (known.find(page) != Owner::unknown) {
      ASSERT_EQ(known.find(page), owner);
      continue;
    }
    ++forgotten;
    known.add(page, owner);
    ASSERT_EQ(known.find(page), owner);
  }
  EXPECT_GT(forgotten, 0);
  known.clear();
  for (const auto& [page, owner] : pages) ASSERT_EQ(known.find(page), Owner::unknown);
}

}  // namespace
}  // namespace cutape::loader
