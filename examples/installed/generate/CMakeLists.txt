cmake_minimum_required(VERSION 3.16)
project(generate CXX)

find_package(InfiniOps 0.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_executable(generate
  cache.cc config.cc main.cc model.cc options.cc rope.cc settings.cc weights.cc)
target_compile_features(generate PRIVATE cxx_std_20)  # For arguments by name.
target_link_libraries(generate PRIVATE InfiniOps::infiniops nlohmann_json::nlohmann_json)
