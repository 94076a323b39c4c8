// Catch2's main, except that a program whose tests all skip says so the way Meson expects.
#include <catch2/catch_session.hpp>

int main(int argc, char** argv) {
  constexpr int kCatchAllSkipped = 4;
  constexpr int kMesonSkipped = 77;
  const int status = Catch::Session().run(argc, argv);
  return status == kCatchAllSkipped ? kMesonSkipped : status;
}
