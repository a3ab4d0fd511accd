/* The kernel library's whole interface. docs/library.md is the guide. */
#pragma once

#include <amx/attention.h>
#include <amx/base.h>
#include <amx/brgemm.h>
#include <amx/cpu.h>
#include <amx/engine.h>
#include <amx/kernels.h>
#include <amx/matmul.h>
#include <amx/mlp.h>
#include <amx/rows.h>
#include <amx/scan.h>
#include <amx/tuning.h>
#include <amx/weights.h>
