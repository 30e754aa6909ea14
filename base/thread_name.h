#pragma once

namespace tailrace {

// Names the calling thread for `top -H`, `perf` and the benchmarks, in at most 15 bytes. The first thread
// keeps its name, which is also that of the process.
void name_thread(const char* name);

}  // namespace tailrace
