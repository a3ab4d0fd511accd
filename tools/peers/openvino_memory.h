/* OpenVINO packs weights into buffers of its own, and its API neither shows them nor takes an
 * allocator. So while a case is prepared, its CPU plug-in's large requests go to the harness's
 * allocator: that gives it everybody's pages and nodes, and lets its weights be flushed. */
#pragma once

#include "llm_tasks/provider.h"

/* Until the matching end. False if the plug-in does not allocate as expected. */
bool openvino_memory_begin(amx_allocator allocator);

/* Notes what the buffers taken since the beginning hold. */
void openvino_memory_remember(void);

/* Those that a run on other inputs has left as they were hold weights: adds them to the cold
 * regions of `info`, unless that is NULL. */
void openvino_memory_end(llm_case_info *info);
