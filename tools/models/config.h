/* Reads a Hugging Face config.json into a model. */
#pragma once

#include "llm_tasks/model.h"
#include "tools/report/text.h"

/* `path` is the file, or a folder that holds one. It becomes the model's name, and so must outlive
 * it. On failure `why` names the file and the cause. */
bool config_read(const char *path, llm_model *model, fault *why);
