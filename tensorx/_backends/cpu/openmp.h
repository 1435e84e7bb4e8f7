// The little of OpenMP's library that the thread pool needs, also for builds without it.
#pragma once

#ifdef _OPENMP
#include <omp.h>
static const bool kHasOpenMP = true;
static inline int openmp_limit() { return omp_get_max_threads(); }
static inline int openmp_team_size() { return omp_get_num_threads(); }
// A child of fork has none of the pool's threads, and would wait for them for ever.
static inline void openmp_stop_pool() { omp_pause_resource_all(omp_pause_soft); }
#else
static const bool kHasOpenMP = false;
static inline int openmp_limit() { return 1; }
static inline int openmp_team_size() { return 1; }
static inline void openmp_stop_pool() {}
#endif
