/* No field is meant to hold a host's or a user's name, but paths and others' messages may. */
#include "tools/selftest/selftest.h"

#include <ctype.h>
#include <json-c/json.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

private_names private_names_of(const char *program) {
    const struct passwd *account = getpwuid(geteuid());
    private_names names = {.program = program,
                           .home = getenv("HOME"),
                           .user = account ? account->pw_name : getenv("USER")};
    gethostname(names.host.text, sizeof names.host.text - 1);
    return names;
}

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '-' || c == '_'; }

static void replace_word(text *words, const char *word, const char *with) {
    const size_t length = word ? strlen(word) : 0;
    const char *all = text_of(words), *from = all;
    text out = {0};
    for (const char *at = all; length > 1 && (at = strstr(at, word)); at += length) {
        if ((at == all || !is_in_word(at[-1])) && !is_in_word(at[length])) {
            text_add(&out, "%.*s%s", (int)(at - from), from, with);
            from = at + length;
        }
    }
    text_add(&out, "%s", from);
    text_free(words);
    *words = out;
}

/* A word with one slash in its middle, such as GB/s, is no path. The kernel's paths are public. */
static void drop_folders(text *words) {
    static const char gaps[] = " '\"(=,";
    text out = {0};
    for (const char *at = text_of(words); *at;) {
        const size_t gap = strspn(at, gaps), length = strcspn(at + gap, gaps);
        const char *word = at + gap, *last = memrchr(word, '/', length);
        const bool is_public = strncmp(word, "/proc/", 6) == 0 || strncmp(word, "/sys/", 5) == 0;
        const bool is_path = last && length > 1 && !is_public &&
                             (strchr("/~.", *word) || memchr(word, '/', (size_t)(last - word)));
        const char *name = is_path ? last + 1 : word;
        text_add(&out, "%.*s%.*s", (int)gap, at, (int)(word + length - name), name);
        at = word + length;
    }
    text_free(words);
    *words = out;
}

static bool is_among(const char *key, const char *keys) {
    return strstr(keys, label_of(" %s ", key).text) != NULL;
}

void anonymise(const private_names *names, record *item) {
    text program = {0};
    text_add_word(&program, names->program);
    json_object_object_foreach(item, key, value) {
        /* A host called xeon, or a user called native, must not spoil the other fields. */
        const bool is_prose = is_among(key, " note warnings ");
        if (!json_object_is_type(value, json_type_string) ||
            !(is_prose || is_among(key, " repro tuning "))) {
            continue;
        }
        text words = {0};
        text_add(&words, "%s", json_object_get_string(value));
        replace_word(&words, text_of(&program), "amx-mfu");
        replace_word(&words, names->home, "~");
        drop_folders(&words);
        if (is_prose) {
            const char *host = names->host.text;
            replace_word(&words, host, "HOST");
            replace_word(&words, label_of("%.*s", (int)strcspn(host, "."), host).text, "HOST");
            replace_word(&words, names->user, "USER");
        }
        json_object_set_string(value, text_of(&words));
        text_free(&words);
    }
    text_free(&program);
}
