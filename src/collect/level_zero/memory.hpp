// Images, and memory that the analysis cannot tell by its address. The caller holds the collector's
// lock.
#pragma once

#include "collect/level_zero/commands.hpp"

namespace gpuwhy::collect::level_zero {

// It leaves out the driver's padding.
uint64_t bytes_of(const ze_image_desc_t& image);
void add_image(ze_image_handle_t handle, const ze_image_desc_t& image);
void remove_image(ze_image_handle_t handle);
// `image` is one of the two ends. With no region, all of it is copied.
Work image_copy(ze_image_handle_t image, const ze_image_region_t* region, const void* source,
                const void* target);

// The program has mapped virtual memory, or opened another process's.
void note_unlisted_memory();

void note_request(ze_context_handle_t context, ze_device_handle_t device);
void forget_requests_in(ze_context_handle_t context);
// For an allocator that has just asked for memory. With no block, it is the device that was asked.
ze_device_handle_t device_holding(const void* block);
// From then on, the driver is asked which way each copy goes.
CommandKind kind_of(const Work& work, ze_context_handle_t context);

// Another context's device memory is unknown to this one, and passes for the host's.
bool is_on_host(ze_context_handle_t context, const void* pointer);

}  // namespace gpuwhy::collect::level_zero
