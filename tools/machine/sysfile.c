#include "tools/machine/sysfile.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static label line_after(const char *folder, const char *name, const char *key) {
    text path = {0};
    text_add(&path, "%s/%s", folder, name);
    FILE *file = fopen(text_of(&path), "re");
    text_free(&path);
    label found = {""}, line;
    if (!file) {
        return found;
    }
    while (fgets(line.text, sizeof line.text, file)) {
        if (strncmp(line.text, key, strlen(key)) == 0) {
            line.text[strcspn(line.text, "\n")] = '\0';
            found = label_of("%s", line.text + strlen(key));
            break;
        }
    }
    fclose(file);
    return found;
}

label sysfile_line(const char *folder, const char *name) { return line_after(folder, name, ""); }

double sysfile_number(const char *folder, const char *name, const char *key) {
    const label line = line_after(folder, name, key);
    char *end;
    const double value = strtod(line.text, &end);
    return end == line.text ? NAN : value;
}
