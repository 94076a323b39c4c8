// Suspends the macros of <windows.h>, <complex.h>, <termios.h> and X11 that collide with our names. Each public
// header starts with this file and ends with restore_macros.hpp, so neither has an include guard.
#pragma push_macro("min")
#pragma push_macro("max")
#pragma push_macro("I")
#pragma push_macro("complex")
#pragma push_macro("Complex")
#pragma push_macro("Bool")
#pragma push_macro("None")
#pragma push_macro("Success")
#pragma push_macro("Status")
#undef min
#undef max
#undef I
#undef complex
#undef Complex
#undef Bool
#undef None
#undef Success
#undef Status
