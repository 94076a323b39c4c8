#pragma once

#include "backend_comparison.hpp"

namespace support {

/// Captures the statements of `body` in a CUDA graph, on a private stream.
class Graph {
 public:
  template <class Body>
  explicit Graph(const Body& body) {
    const tensor::cuda::StreamGuard guard(stream_);
    REQUIRE(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal) == cudaSuccess);
    body();
    cudaGraph_t graph = nullptr;
    REQUIRE(cudaStreamEndCapture(stream_, &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&graph_exec_, graph) == cudaSuccess);
    REQUIRE(cudaGraphDestroy(graph) == cudaSuccess);
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { cudaGraphExecDestroy(graph_exec_); }

  void launch() const;

 private:
  tensor::cuda::Stream stream_;
  cudaGraphExec_t graph_exec_ = nullptr;
};

// Outside the class, since nvcc 13.0 hangs on Catch2's macros in a member function there.
inline void Graph::launch() const {
  REQUIRE(cudaGraphLaunch(graph_exec_, tensor::cuda::current_stream()) == cudaSuccess);
}

}  // namespace support
