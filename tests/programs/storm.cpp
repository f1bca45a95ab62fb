// A backlog in C++. A test adds the lines of the printed fix where the comments are.
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
// include

int main() {
  const cl::Context context(CL_DEVICE_TYPE_ALL);
  const cl::CommandQueue queue(context);
  const cl::Program program(context,
                            "kernel void work(global uint* a) { for (int i = 0; i < 9000; ++i) *a "
                            "= *a * 7 + (*a >> 3); }");
  program.build();
  const cl::Buffer data(context, CL_MEM_READ_WRITE, 4);
  cl::Kernel kernel(program, "work");
  kernel.setArg(0, data);
  // before
  for (int step = 0; step < 60000; ++step) {
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, cl::NDRange(1));
    // within
  }
  return queue.finish();
}
