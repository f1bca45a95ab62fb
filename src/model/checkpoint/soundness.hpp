#pragma once

namespace gpuwhy::model {

class ProcessBuilder;

// Throws Error unless every index in a builder that has been loaded leads to something. A checksum
// shows only that a checkpoint is as it was written, and results come from other people's machines.
void check_soundness(const ProcessBuilder& builder);

}  // namespace gpuwhy::model
