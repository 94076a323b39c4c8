// The precompiled header of the bindings.
#include "../define.hpp"
