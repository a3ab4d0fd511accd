/* A model's parameters: those in its folder, or random ones. */
#pragma once

#include "llm_tasks/network.h"
#include "tools/infer/folder.h"

/* Starts as {0}. */
typedef struct {
    const llm_model *model;
    uint64_t seed;
    model_folder folder;
    const char *prefix;      /* of the decoder's tensors */
    const tensor *embedding; /* NULL if the parameters are random */
} checkpoint;

/* Refuses a model that a network of this capacity would not compute as it is defined, and tensors
 * that are not just those of its config. Close it whether or not this succeeds. */
bool checkpoint_open(checkpoint *source, const llm_model *model, size_t capacity, uint64_t seed,
                     fault *why);
void checkpoint_close(checkpoint *source);

/* About the most memory that loading a network, and running so many tokens at once, takes. */
double checkpoint_bytes(const checkpoint *source, const llm_network_desc *desc, size_t tokens);

/* SmoothQuant's inputs. */
typedef struct {
    const float *ranges; /* NULL leaves the weights as they are */
    double alpha;
} smoothing;

/* Quantises and packs every layer. `desc` needs only its format, capacity and setup. The checkpoint
 * outlives the network. NULL on failure. */
llm_network *checkpoint_load(const checkpoint *source, llm_network_desc desc, smoothing how,
                             fault *why);
