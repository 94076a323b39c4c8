// Emulates the cuDNN routines that need a GPU, with a naive loop. The descriptor functions need no GPU, so they come
// from the real library.
#include <cudnn.h>

#include "emulator.hpp"

using emulator::require;

struct cudnnContext : emulator::Handle {};

namespace {

constexpr cudnnStatus_t kSuccess = CUDNN_STATUS_SUCCESS;
constexpr std::size_t kWorkspaceBytes = 48;

struct Layout {
  cudnnDataType_t type{};
  int rank = 0, sizes[5] = {1, 1, 1, 1, 1}, strides[5] = {};

  explicit Layout(cudnnTensorDescriptor_t tensor) {
    require(cudnnGetTensorNdDescriptor(tensor, 5, &type, &rank, sizes, strides) == kSuccess,
            "the tensor descriptor is valid");
    std::fill(sizes + rank, sizes + 5, 1);
  }
  explicit Layout(cudnnFilterDescriptor_t filter) {
    cudnnTensorFormat_t format{};
    require(cudnnGetFilterNdDescriptor(filter, 5, &type, &format, &rank, sizes) == kSuccess,
            "the filter descriptor is valid");
    std::fill(sizes + rank, sizes + 5, 1);
    const bool is_channels_last = format == CUDNN_TENSOR_NHWC;
    int stride = is_channels_last ? sizes[1] : 1;
    for (int d = rank - 1; d >= 2; stride *= sizes[d--]) strides[d] = stride;
    strides[1] = is_channels_last ? 1 : stride, strides[0] = is_channels_last ? stride : stride * sizes[1];
  }

  int count() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3] * sizes[4]; }
  /// Returns the offset of element `i`, and stores its indices in `coordinates`.
  int get_offset(int i, int (&coordinates)[5]) const {
    int offset = 0;
    for (int d = 4; d >= 0; i /= sizes[d--]) offset += (coordinates[d] = i % sizes[d]) * strides[d];
    return offset;
  }
};

struct ConvolutionParameters {
  int axes = 0, groups = 0, paddings[3] = {}, strides[3] = {1, 1, 1}, dilations[3] = {1, 1, 1};
};

template <class T>
void convolve(const ConvolutionParameters& parameters, const Layout& x, const T* input, const Layout& w,
              const T* weight, const Layout& y, T* out) {
  const int taps = w.count() / w.sizes[0];
  for (int i = 0, coordinates[5], tap[5]; i < y.count(); ++i) {
    T& result = out[y.get_offset(i, coordinates)];
    double sum = 0;
    for (int t = 0; t < taps; ++t) {
      const T factor = weight[w.get_offset(coordinates[1] * taps + t, tap)];
      int offset = coordinates[0] * x.strides[0] +
                   (coordinates[1] / (y.sizes[1] / parameters.groups) * w.sizes[1] + tap[1]) * x.strides[1];
      bool is_inside = true;
      for (int a = 0; a < parameters.axes; ++a) {
        const int input_index =
            coordinates[2 + a] * parameters.strides[a] + tap[2 + a] * parameters.dilations[a] - parameters.paddings[a];
        is_inside &= input_index >= 0 && input_index < x.sizes[2 + a], offset += input_index * x.strides[2 + a];
      }
      if (is_inside) sum += double{input[offset]} * double{factor};
    }
    result = static_cast<T>(sum);
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, misc-misplaced-const)

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return *handle = new cudnnContext, kSuccess; }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return delete handle, kSuccess; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) { return handle->stream = stream, kSuccess; }

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t x,
                                                      cudnnFilterDescriptor_t /*w*/,
                                                      cudnnConvolutionDescriptor_t /*convolution*/,
                                                      cudnnTensorDescriptor_t /*y*/,
                                                      cudnnConvolutionFwdAlgo_t algorithm, std::size_t* bytes) {
  const bool precomputes = algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  *bytes = precomputes ? kWorkspaceBytes : 0;
  return precomputes && Layout(x).type == CUDNN_DATA_DOUBLE ? CUDNN_STATUS_NOT_SUPPORTED
                                                            : kSuccess;  // exercises both algorithms
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_descriptor,
                                      const void* input, cudnnFilterDescriptor_t w_descriptor, const void* weight,
                                      cudnnConvolutionDescriptor_t convolution, cudnnConvolutionFwdAlgo_t algorithm,
                                      void* workspace, std::size_t bytes, const void* beta,
                                      cudnnTensorDescriptor_t y_descriptor, void* out) {
  const Layout x(x_descriptor), w(w_descriptor), y(y_descriptor);
  ConvolutionParameters parameters;
  cudnnConvolutionMode_t mode{};
  cudnnDataType_t compute_type{};
  cudnnMathType_t math{};
  int expected[5] = {1, 1, 1, 1, 1};
  require(
      cudnnGetConvolutionNdDescriptor(convolution, 3, &parameters.axes, parameters.paddings, parameters.strides,
                                      parameters.dilations, &mode, &compute_type) == kSuccess &&
          cudnnGetConvolutionGroupCount(convolution, &parameters.groups) == kSuccess &&
          cudnnGetConvolutionMathType(convolution, &math) == kSuccess &&
          cudnnGetConvolutionNdForwardOutputDim(convolution, x_descriptor, w_descriptor, x.rank, expected) == kSuccess,
      "the descriptors are compatible");
  require(std::ranges::equal(expected, y.sizes) && x.sizes[1] == w.sizes[1] * parameters.groups &&
              mode == CUDNN_CROSS_CORRELATION && compute_type == x.type,
          "the output shape, channel count, mode and compute type match the descriptors");
  require(bytes >= (algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM ? 0 : kWorkspaceBytes),
          "cuDNN's workspace is large enough");
  emulator::require_on_device(workspace, bytes, "cuDNN's workspace");
  emulator::get_counters().tf32_calls += x.type == CUDNN_DATA_FLOAT && math != CUDNN_FMA_MATH ? 1 : 0;
  const auto run = [&]<class T>(T) {
    require(*static_cast<const T*>(alpha) == 1 && *static_cast<const T*>(beta) == 0,
            "alpha == 1 and beta == 0 (scaling is not emulated)");
    handle->enqueue([=] {
      convolve(parameters, x, static_cast<const T*>(input), w, static_cast<const T*>(weight), y, static_cast<T*>(out));
    });
  };
  x.type == CUDNN_DATA_FLOAT ? run(float()) : run(double());
  return kSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, misc-misplaced-const)
