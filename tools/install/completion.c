#include "tools/cli/commands.h"
#include "tools/install/manuals.h"

/* A flag whose value is free text, or may be a path, completes files. */
static void put_choices(flag which) {
    const flag_info *info = flag_info_of(which);
    if (info->kind == TAKES_NOTHING) {
        return;
    }
    text words = {0};
    for (size_t i = 0; info->name_at && info->name_at(i); i++) {
        text_item(&words, " ", "%s", info->name_at(i));
    }
    for (size_t i = 0; info->kind == TAKES_SETTING && amx_param_at(i); i++) {
        text_item(&words, " ", "%s=", amx_param_at(i)->name);
    }
    if (strchr(info->value, '|') && strpbrk(info->value, "aeiou")) {
        text_add(&words, "%s", info->value);
        for (char *bar; (bar = strchr(words.data, '|'));) {
            *bar = ' ';
        }
    }
    const bool files = info->learn || (info->kind == TAKES_WORD && !words.length);
    printf("    %s) words='%s' files=%s ;;\n", info->name, text_of(&words), files ? "yes" : "");
    text_free(&words);
}

static void put_flags(const command *topic, const char *pattern) {
    printf("    %s) words='--help", pattern);
    for (flag which = 0; which < FLAG_COUNT; which++) {
        if (flags_with_companions(topic->flags) & FLAG_BIT(which)) {
            printf(" %s", flag_info_of(which)->name);
        }
    }
    printf("' files=%s ;;\n", topic->takes_files ? "yes" : "");
}

void bash_completion_show(void) {
    puts("# Written by `amx-mfu help --bash-completion`.\n"
         "_amx_mfu() {\n"
         "    local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} words files\n"
         "    if [[ $word == = ]]; then\n"
         "        word=\n"
         "    elif [[ $flag == = ]]; then\n"
         "        flag=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    fi\n"
         "    case ${COMP_WORDS[1]} in");
    for (size_t i = 1; command_at(i); i++) {
        put_flags(command_at(i), command_at(i)->name);
    }
    put_flags(command_at(0), "*");
    fputs("    esac\n"
          "    [[ -z $files || $word == -* ]] || words=\n"
          "    if [[ $word != -* && ($COMP_CWORD == 1 || $flag == help) ]]; then\n"
          "        files='' words='help",
          stdout);
    for (size_t i = 0; command_at(i); i++) {
        printf(" %s", command_at(i)->name);
    }
    puts("'\n    fi\n    [[ $word == -* ]] || case $flag in");
    for (flag which = 0; which < FLAG_COUNT; which++) {
        put_choices(which);
    }
    puts("    esac\n"
         "    local last=${word##*,}\n"
         "    local earlier=${word%\"$last\"}\n"
         "    mapfile -t COMPREPLY < <(compgen -P \"$earlier\" -W \"$words\" ${files:+-f} -- "
         "\"$last\")\n"
         "    [[ -z $files ]] || compopt -o filenames 2>/dev/null || true\n"
         "    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null || true\n"
         "}\n"
         "complete -F _amx_mfu amx-mfu");
}
