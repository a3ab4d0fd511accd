# Script: looks for oneDNN in ONEDNN_ROOT as the build does.
cmake_minimum_required(VERSION 3.21)
include("${CMAKE_CURRENT_LIST_DIR}/../../cmake/OneDNN.cmake")
set(CMAKE_FIND_LIBRARY_PREFIXES lib)
set(CMAKE_FIND_LIBRARY_SUFFIXES .so)
amx_mfu_find_onednn(include_dir library)
