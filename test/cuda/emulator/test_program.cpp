// Includes a .cu test, so that the host compiler builds it.
#ifdef TEST_SOURCE
#include TEST_SOURCE
#endif
