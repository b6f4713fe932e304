#include "replay/reference/sample.hpp"

#include <algorithm>
#include <random>

namespace cutape::replay {
namespace {

using namespace algebra;

constexpr std::int64_t most_in_tile = 16384;
constexpr double least_tiles = 48;
constexpr double focus_nanoseconds = 3e7;
constexpr double longest_tile_nanoseconds = 2e10;

double cost_of(const Expr& expression, const Shape& tile) {
  constexpr double to_compare = 30;
  return Costing()(expression, Box::at_origin(tile)) + to_compare * static_cast<double>(volume(tile));
}

// Halves, again and again, the axis that leaves the most elements for their cost.
Shape shrink(const Expr& expression, Shape tile, double most_nanoseconds) {
  for (double cost = cost_of(expression, tile);
       volume(tile) > 1 && (volume(tile) > most_in_tile || cost > most_nanoseconds);) {
    Shape best;
    double best_rate = 0;
    for (std::size_t axis = 0; axis < tile.size(); ++axis) {
      Shape half = tile;
      half[axis] = (half[axis] + 1) / 2;
      const double half_cost = half != tile ? cost_of(expression, half) : 0;
      const double rate = half_cost / static_cast<double>(volume(half));
      if (half == tile || (!best.empty() && rate >= best_rate * 0.99)) continue;
      best = half;
      best_rate = rate;
    }
    tile = best;
    cost = cost_of(expression, tile);
  }
  return tile;
}

void add_corners(const Shape& counts, std::set<Shape>& chosen) {
  std::vector<Shape> corners = {Shape(counts.size())};
  for (std::size_t axis = 0; axis < counts.size(); ++axis) {
    for (std::size_t each = 0, known = corners.size(); each < known && counts[axis] > 1; ++each) {
      corners.push_back(corners[each]);
      corners.back()[axis] = counts[axis] - 1;
    }
  }
  chosen.insert(corners.begin(), corners.end());
}

void add_at_random(const Shape& counts, std::size_t wanted, std::uint64_t seed, std::set<Shape>& chosen) {
  std::mt19937_64 generator(seed);
  for (std::size_t attempt = 0; chosen.size() < wanted && attempt < 8 * wanted; ++attempt) {
    Shape position;
    for (const std::int64_t count : counts) {
      const std::uint64_t edge = generator() % 10;
      position.push_back(edge == 0   ? 0
                         : edge == 1 ? count - 1
                                     : static_cast<std::int64_t>(generator() % count));
    }
    chosen.insert(position);
  }
}

}  // namespace

std::vector<Box> sample(const Expr& expected, const Sampling& sampling) {
  const double budget = sampling.seconds * 1e9;
  Grid grid{expected->shape, shrink(expected, expected->shape, INFINITY)};
  const auto total_cost = [&] {
    return cost_of(expected, grid.cell) * static_cast<double>(volume(grid.counts()));
  };
  if (total_cost() > budget)
    grid.cell = shrink(expected, grid.cell, budget > 0 ? budget / least_tiles : focus_nanoseconds);
  const double each = cost_of(expected, grid.cell);
  if (each > (budget > 0 ? longest_tile_nanoseconds : 20 * focus_nanoseconds))
    throw Unchecked("one element of it would take too long to compute");

  const Shape counts = grid.counts();
  std::set<Shape> chosen;
  if (sampling.focus.size() == counts.size()) {
    Shape position = sampling.focus;
    for (std::size_t axis = 0; axis < counts.size(); ++axis)
      position[axis] = std::clamp<std::int64_t>(position[axis] / grid.cell[axis], 0, counts[axis] - 1);
    chosen.insert(position);
  }
  if (total_cost() <= budget) {
    for (std::int64_t number = 0; number < volume(counts); ++number)
      chosen.insert(index_in(Box::at_origin(counts), number));
  } else if (budget > 0) {
    add_corners(counts, chosen);
    add_at_random(counts, static_cast<std::size_t>(budget / each), sampling.seed, chosen);
  }
  std::vector<Box> tiles;
  for (const Shape& position : chosen) tiles.push_back(grid.box(position));
  return tiles;
}

}  // namespace cutape::replay
