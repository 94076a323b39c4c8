cmake_minimum_required(VERSION 4.4)
project(user CXX)

if(SOURCE)
  include(FetchContent)
  FetchContent_Declare(tensor ${SOURCE})
  FetchContent_MakeAvailable(tensor)
else()
  find_package(tensor 0.1 REQUIRED)
endif()

add_executable(hillshade hillshade.cpp)
target_link_libraries(hillshade PRIVATE tensor::tensor)
