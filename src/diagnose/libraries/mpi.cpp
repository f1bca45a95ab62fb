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

constexpr std::string_view kOnPersistentRequests =
    "Waiting for a persistent request does not free it. Make it once, before the loop, and restart "
    "it with MPI_Start. Or call MPI_Request_free after its last use.";
constexpr std::string_view kOnOtherObjects =
    "MPI keeps each such object until the program frees it, with MPI_Group_free, MPI_Info_free, "
    "MPI_Op_free or MPI_Win_free. Or make it once, before the loop.";

constexpr std::array kMpiLeaks = {
    KnownLeak{"/libmpi", "MPI_Type_", kOnTypes},
    KnownLeak{"/libmpi", "MPI_Comm_dup", kOnCommunicators},
    KnownLeak{"/libmpi", "MPI_Comm_split", kOnCommunicators},
    KnownLeak{"/libmpi", "MPI_Comm_create", kOnCommunicators},
    KnownLeak{"/libmpi", "MPI_Isend", kOnRequests},
    KnownLeak{"/libmpi", "MPI_Irecv", kOnRequests},
    KnownLeak{"/libmpi", "MPI_Issend", kOnRequests},
    KnownLeak{"/libmpi", "MPI_Iall", kOnRequests},
    KnownLeak{"/libmpi", "MPI_Ibcast", kOnRequests},
    KnownLeak{"/libmpi", "MPI_Ireduce", kOnRequests},
    KnownLeak{"/libmpi", "MPI_Send_init", kOnPersistentRequests},
    KnownLeak{"/libmpi", "MPI_Ssend_init", kOnPersistentRequests},
    KnownLeak{"/libmpi", "MPI_Recv_init", kOnPersistentRequests},
    KnownLeak{"/libmpi", "MPI_Cart_create", kOnCommunicators},
    KnownLeak{"/libmpi", "MPI_Group_", kOnOtherObjects},
    KnownLeak{"/libmpi", "MPI_Info_", kOnOtherObjects},
    KnownLeak{"/libmpi", "MPI_Op_create", kOnOtherObjects},
    KnownLeak{"/libmpi", "MPI_Win_create", kOnOtherObjects},
    KnownLeak{"/libmpi", "MPI_Win_allocate", kOnOtherObjects},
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
