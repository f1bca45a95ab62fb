# For the parts that need more than Debian 12 has. None is left out in silence.
set(GPUWHY_LEFT_OUT_FILE ${PROJECT_BINARY_DIR}/left-out.txt)
file(WRITE ${GPUWHY_LEFT_OUT_FILE} "")

function(gpuwhy_leave_out part option remedy)
  if(${option} AND NOT GPUWHY_ALLOW_MISSING)
    message(FATAL_ERROR "Cannot build ${part}. ${remedy} To do without it, pass -D${option}=OFF.")
  elseif(${option})
    message(WARNING "Left out: ${part}. ${remedy}")
    file(APPEND ${GPUWHY_LEFT_OUT_FILE} "This build lacks ${part}. ${remedy}\n")
  else()
    message(STATUS "Left out: ${part}, since ${option} is off.")
  endif()
endfunction()

# Installs packages of conda-forge under the build folder, if there is a program to do it.
set(GPUWHY_FETCHED ${PROJECT_BINARY_DIR}/fetched)
set(GPUWHY_TO_FETCH "With micromamba, mamba or conda on the PATH, the build fetches that from conda-forge.")
function(gpuwhy_fetch name)
  find_program(conda NAMES micromamba mamba conda NO_CACHE)
  if(NOT conda OR EXISTS ${GPUWHY_FETCHED}/${name}/complete)
    return()
  endif()
  message(STATUS "Fetching the headers for ${name} from conda-forge")
  file(REMOVE_RECURSE ${GPUWHY_FETCHED}/${name})
  execute_process(
    COMMAND ${conda} create --yes --quiet --override-channels --channel conda-forge
      --prefix ${GPUWHY_FETCHED}/${name} ${ARGN}
    RESULT_VARIABLE status OUTPUT_QUIET TIMEOUT 900)
  if(status EQUAL 0)
    file(TOUCH ${GPUWHY_FETCHED}/${name}/complete)
  endif()
endfunction()
