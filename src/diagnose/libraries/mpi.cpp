#include <array>

#include "diagnose/libraries/library.hpp"

namespace gpuwhy::diagnose::libraries {
namespace {

constexpr std::array kMpiFrames = {
    FrameMeaning{Pursuit::kLoading, "/libmpi", "MPI_File_read"},
    FrameMeaning{Pursuit::kOutput, "/libmpi", "MPI_File_write"},
    FrameMeaning{Pursuit::kOtherRank, "/libmpi"},
    FrameMeaning{Pursuit::kOtherRank, "/libopen-pal"},
};

constexpr std::string_view kOnTypes =
    "MPI keeps each datatype until the program frees it. Call MPI_Type_free (Free() in mpi4py) "
    "once its last message is posted, or make the type once, before the loop.";
constexpr std::string_view kOnCommunicators =
    "MPI keeps each communicator until the program frees it. Call MPI_Comm_free (Free() in "
    "mpi4py) when you are done with it, or make it once, before the loop.";
constexpr std::string_view kOnRequests =
    "MPI keeps each request until the program completes it. Pass every one to MPI_Wait, "
    "MPI_Waitall or MPI_Request_free. If you do, the receivers may be falling behind: wait more "
    "often.";

constexpr std::array kMpiLeaks = {
    KnownLeak{"/libmpi", "MPI_Type_", kOnTypes},
    KnownLeak{"/libmpi", "MPI_Comm_dup", kOnCommunicators},
    KnownLeak{"/libmpi", "MPI_Comm_split", kOnCommunicators},
    KnownLeak{"/libmpi", "MPI_Comm_create", kOnCommunicators},
    KnownLeak{"/libmpi", "MPI_Isend", kOnRequests},
    KnownLeak{"/libmpi", "MPI_Irecv", kOnRequests},
};

}  // namespace

const Library kMpi{.name = "MPI",
                   .package = "mpi4py",
                   .meanings = kMpiFrames,
                   .leaks = kMpiLeaks,
                   .on_device_pointer =
                       "This MPI, or this operation of it, does not take GPU memory. Copy the data "
                       "to a host buffer, pass that, and copy the result back. Or use an MPI that "
                       "is built with support for CUDA, or NCCL for collectives."};

}  // namespace gpuwhy::diagnose::libraries
