// What a compiled kernel and the runtime library know of each other.
#pragma once

struct uint3 {
  unsigned x, y, z;
};
using dim3 = uint3;

namespace emulator {

using Word = unsigned long long;

enum class Access { kRead, kWrite, kAtomic };
enum class Collective { kSync, kShuffle, kUp, kDown, kXor, kBallot, kMatch };

struct Shared {
  unsigned words[6];
};

struct Parameter {
  const char* kind;
  const char* type;  // a function's name, in which the compiler has spelt out the type
  Word size;
};

struct Module {
  const Parameter* parameters;  // ends with one of size 0
  void (*run)(const char* arguments);
  const char* image;  // from here to `shared` are the code and the constants
  char* shared;
  char* shared_end;
};

// Each argument starts at a multiple of this in the buffer that `run` takes.
inline constexpr Word kArgumentAlignment = 16;

#pragma GCC visibility push(default)
void check(const void* address, Word size, Access access);
void fence();
// Returns how many threads of the block voted true.
int meet_block(bool vote, int line);
Word meet_warp(Collective kind, unsigned mask, Word value, int operand, int width, int line);
// Returns the `Shared` of all 32 lanes, once each has brought its own.
const Shared* share_in_warp(const Shared& own, int line);
void need_shared(Word size);
// With no source, it writes zeros.
void start_copy(void* target, const void* source, Word size);
void commit_copies();
void finish_copies(int pending_batches);
#pragma GCC visibility pop

}  // namespace emulator
