// Copies every tensor from one .npz or .safetensors file to another, for test_formats.py.
#include <iostream>
#include <string>
#include <tensor/io/npz.hpp>
#include <tensor/io/safetensors.hpp>

using namespace tensor;

namespace {

template <class File>
NamedTensors read_all_tensors(const File& file) {
  NamedTensors tensors;
  for (const std::string& name : file.names())
    visit(file.dtype(name), [&]<class T>(Dtype<T>) { tensors.emplace_back(name, file.template get<T>(name)); });
  return tensors;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const std::string input_path = argv[1], output_path = argv[2];
  const NamedTensors tensors = input_path.ends_with(".npz") ? read_all_tensors(load_npz(input_path))
                                                            : read_all_tensors(load_safetensors(input_path));
  output_path.ends_with(".npz") ? save_npz(output_path, tensors, output_path.ends_with("compressed.npz"))
                                : save_safetensors(output_path, tensors);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
