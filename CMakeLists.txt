cmake_minimum_required(VERSION 3.20)
project(iree-heur LANGUAGES NONE)

find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

# Use the interpreter's own iree-heur and lit if it has them, or else an environment in the build tree.
execute_process(COMMAND "${Python3_EXECUTABLE}" -P -c "import iree_heur, lit"
                RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
set(python "${Python3_EXECUTABLE}")
if(missing)
  set(python "${PROJECT_BINARY_DIR}/venv/bin/python")
  message(STATUS "Installing iree-heur and lit into ${PROJECT_BINARY_DIR}/venv")
  execute_process(COMMAND "${Python3_EXECUTABLE}" -m venv "${PROJECT_BINARY_DIR}/venv"
                  COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${python}" -m pip install --quiet --editable "${PROJECT_SOURCE_DIR}" lit
                  COMMAND_ERROR_IS_FATAL ANY)
endif()

set(lit "${python}" -c "__import__('lit.main').main.main()" --succinct --verbose
        "--param=build_dir=${PROJECT_BINARY_DIR}/lit" "${PROJECT_SOURCE_DIR}/test/lit")
add_custom_target(check-iree-heur COMMAND ${lit} USES_TERMINAL VERBATIM)

enable_testing()
add_test(NAME iree-heur-lit COMMAND ${lit})
