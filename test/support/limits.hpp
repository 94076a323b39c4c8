// Process resource limits, which simulate a full disk or a lack of memory.
#pragma once

#include <sys/resource.h>

namespace support {

/// Calls `action()` with the soft limit of `resource` set to `upper_bound`.
template <class Resource, class Action>
void run_with_resource_limit(Resource resource, rlim_t upper_bound, const Action& action) {
  struct Restorer {
    Resource resource;
    rlimit previous_limit{};
    ~Restorer() { setrlimit(resource, &previous_limit); }
  } restorer{resource};
  getrlimit(resource, &restorer.previous_limit);
  const rlimit new_limit{upper_bound, restorer.previous_limit.rlim_max};
  setrlimit(resource, &new_limit);
  action();
}

}  // namespace support
