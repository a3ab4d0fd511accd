/* The tensors of a Hugging Face folder, mapped from one safetensors file or from its shards. */
#pragma once

#include "tools/infer/safetensors.h"

typedef struct {
    void *data;
    size_t size;
} mapped_file;

/* Starts as {0}. */
typedef struct {
    mapped_file *files;
    size_t file_count;
    tensor_list tensors; /* by name */
} model_folder;

/* A folder with no weights of any kind gives no tensors. Close it whether or not this succeeds. */
bool folder_open(model_folder *folder, const char *path, fault *why);
void folder_close(model_folder *folder);

/* NULL if there is none. */
const tensor *folder_find(const model_folder *folder, const char *name);
