/* A command line, read and checked flag by flag. */
#pragma once

#include "tools/cli/flags.h"
#include "tools/cli/numbers.h"
#include "tools/measure/job.h"

typedef struct {
    const char *name;
    numbers values;
} setting;

/* Starts as {0}. A list flag that is repeated adds to its list; any other keeps its last value. */
typedef struct {
    const char *word[FLAG_COUNT]; /* as typed; NULL unless the user gave the flag */
    numbers list[FLAG_COUNT];     /* numbers, or indexes of names */
    setting settings[MOST_PARAMS];
    size_t setting_count;
    const char **unread_settings; /* they may name the parameters of a plug-in not yet built */
    size_t unread_count;
    counter_list events;
    double seconds, timeout;
    bool takes_files; /* set before it is read: a word that is no flag then names a file */
    const char **files;
    size_t file_count;
} request;

/* Reads the words after the command's name, up to the NULL that ends them. */
bool request_parse(request *asked, const char *command, flag_set allowed, char *const *words,
                   fault *why);
/* Reads --set. request_parse does so itself, unless there are plug-ins to be opened first. */
bool request_read_settings(request *asked, fault *why);
void request_free(request *asked);

/* Gives a flag these values, unless it has some. */
void request_default(request *asked, flag which, const char *words);
/* The flag's first value, or `otherwise`. */
long long request_value(const request *asked, flag which, long long otherwise);
bool request_gave_any(const request *asked, flag_set flags);

/* Adds the names that a flag takes, joined by commas. */
void request_add_choices(text *out, flag which);
/* Refuses the first of `flags` that was given together with `mode`. */
bool request_excludes(const request *asked, flag mode, flag_set flags, fault *why);
