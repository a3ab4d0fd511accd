/* The user's cache of plug-in builds and of our headers. */
#pragma once

#include "tools/report/text.h"

/* Gives the folder for builds, and the one in it that holds this release's headers. */
bool store_open(text *folder, text *headers, fault *why);

/* Removes the builds that have not been used for a month. */
void store_tidy(const char *folder);
