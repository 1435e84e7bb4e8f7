// Combining the states of the lanes that share a line, in an order fixed by the launch.
#pragma once

#include "walk.h"

TX_BEGIN

// A thread's part in its block.
struct Seat {
  int lanes, lane;
  int spacing;  // between the threads of one line
  int lines, line;

  TX_FN explicit Seat(Teams teams)
      : lanes(1 << teams.lane_bits), lines(kThreads >> teams.lane_bits) {
    const int thread = threadIdx.x;
    spacing = teams.across ? lines : 1;
    lane = teams.across ? thread >> (8 - teams.lane_bits) : thread & (lanes - 1);
    line = teams.across ? thread & (lines - 1) : thread >> teams.lane_bits;
  }

  TX_FN int span() const { return lanes * spacing; }
  TX_FN int first_thread() const { return int(threadIdx.x) - lane * spacing; }
  // A squad is the lanes of a line that lie in one warp.
  TX_FN int squad_lanes() const { return spacing >= kWarp ? 1 : min(span(), kWarp) / spacing; }
};
static_assert(kThreads == 1 << 8);

// Reduces a line's states into its lane 0. Every thread of the block must call it.
template <class State, class Join> TX_FN State join_lanes(State state, Seat seat, Join join) {
  __shared__ Words<State> squads[kThreads];
#pragma unroll 1
  for (int distance = seat.spacing; distance < min(seat.span(), kWarp); distance *= 2)
    join(state, from_later_lane(state, distance));
  const int squad = seat.squad_lanes();
  if (squad == seat.lanes) return state;
  if (seat.lane % squad == 0) squads[threadIdx.x] = bit_cast<Words<State>>(state);
  __syncthreads();
  if (seat.lane == 0) {
#pragma unroll 1
    for (int lane = squad; lane < seat.lanes; lane += squad)
      join(state, bit_cast<State>(squads[threadIdx.x + lane * seat.spacing]));
  }
  return state;
}

template <class State> struct Scanned { State before, total; };

// Gives each lane its exclusive prefix and the total, both starting from `carry`. Every thread of
// the block must call it.
template <class State, class Join>
TX_FN Scanned<State> scan_lanes(State carry, State state, Seat seat, Join join) {
  __shared__ Words<State> squads[kThreads];
  const int squad = seat.squad_lanes(), rank = seat.lane & (squad - 1);
#pragma unroll 1
  for (int distance = 1; distance < squad; distance *= 2) {
    State earlier = from_earlier_lane(state, distance * seat.spacing);
    join(earlier, state);
    if (rank >= distance) state = earlier;
  }

  Scanned<State> scanned = {carry, carry};
  if (squad == seat.lanes) {
    join(scanned.total,
         from_lane(state, (seat.first_thread() + (squad - 1) * seat.spacing) % kWarp));
  } else {
    if (rank == squad - 1) squads[threadIdx.x] = bit_cast<Words<State>>(state);
    __syncthreads();
#pragma unroll 1
    for (int last = squad - 1; last < seat.lanes; last += squad) {
      join(scanned.total, bit_cast<State>(squads[seat.first_thread() + last * seat.spacing]));
      if (last < seat.lane) scanned.before = scanned.total;
    }
    __syncthreads();
  }
  if (squad > 1) {
    const State neighbour = from_earlier_lane(state, seat.spacing);
    if (rank) join(scanned.before, neighbour);
  }
  return scanned;
}

TX_END
