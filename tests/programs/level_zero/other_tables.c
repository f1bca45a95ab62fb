// A loader wants every table from a driver, even those that it leaves empty.
#define EMPTY(name) \
  int name##ProcAddrTable(void) { return 0; }

// NOLINTBEGIN(readability-identifier-naming)
// clang-format off
EMPTY(zeGetDeviceExp) EMPTY(zeGetImageExp)
EMPTY(zeGetEventExp) EMPTY(zeGetModuleBuildLog) EMPTY(zeGetKernelExp)
EMPTY(zeGetSampler)
EMPTY(zeGetFabricVertexExp) EMPTY(zeGetFabricEdgeExp)
EMPTY(zesGetScheduler) EMPTY(zesGetPerformanceFactor)
EMPTY(zesGetPower) EMPTY(zesGetFrequency) EMPTY(zesGetEngine)
EMPTY(zesGetStandby) EMPTY(zesGetFirmware)
EMPTY(zesGetFabricPort) EMPTY(zesGetTemperature) EMPTY(zesGetPsu)
EMPTY(zesGetFan) EMPTY(zesGetLed) EMPTY(zesGetRas)
EMPTY(zesGetDiagnostics) EMPTY(zetGetDevice)
EMPTY(zetGetModule) EMPTY(zetGetKernel)
EMPTY(zetGetMetricStreamer)
EMPTY(zetGetTracerExp) EMPTY(zetGetDebug)
// NOLINTEND(readability-identifier-naming)
