#include "tools/cli/commands.h"
#include "tools/install/manuals.h"

#include "build_info.h"

/* One line of text, which roff takes as it stands. */
static void put_line(const char *words) {
    fputs("\\&", stdout);
    for (; *words; words++) {
        const char *glyph = *words == '\\'   ? "\\e"
                            : *words == '-'  ? "\\-"
                            : *words == '\'' ? "\\(aq"
                            : *words == '`'  ? "\\(ga"
                            : *words == '\n' ? "\n\\&"
                                             : (char[]){*words, '\0'};
        fputs(glyph, stdout);
    }
    putchar('\n');
}

/* Puts a request, and then the text as one line; and frees that. */
static void put_part(const char *request, text words) {
    puts(request);
    put_line(text_of(&words));
    text_free(&words);
}

static text flag_names(const command *topic) {
    text names = {0};
    for (flag which = 0; which < FLAG_COUNT; which++) {
        if (flags_with_companions(topic->flags) & FLAG_BIT(which)) {
            text_item(&names, ", ", "%s", flag_info_of(which)->name);
        }
    }
    return names;
}

static void put_command(const command *topic) {
    puts(".SS");
    put_line(help_usage(topic).text);
    put_line(label_of("%s.", topic->summary).text);
    puts(".PP");
    put_line(topic->details);
    put_part(".PP\nFlags:", flag_names(topic));
    put_part(".PP\n.RS\n.EX", help_examples(topic, ""));
    puts(".EE\n.RE");
}

void man_page_show(void) {
    puts(".TH AMX-MFU 1 \"\" \"amx-mfu " AMX_MFU_VERSION "\"\n.nr HY 0\n.nh\n.ad l\n"
         ".SH NAME\namx-mfu \\- measure how well the tasks of an LLM use Intel AMX\n"
         ".SH SYNOPSIS\n.B amx-mfu\n[COMMAND] [FLAGS]\n.SH DESCRIPTION");
    put_line(HELP_PURPOSE);
    printf("With no command, %s runs.\n.SH COMMANDS\n", command_at(0)->name);
    for (size_t i = 0; command_at(i); i++) {
        put_command(command_at(i));
    }
    puts(".SH FLAGS");
    put_line(HELP_LISTS);
    for (flag which = 0; which < FLAG_COUNT; which++) {
        puts(".TP\n.B");
        put_line(label_of("%s %s", flag_info_of(which)->name, flag_info_of(which)->value).text);
        put_part(".", help_meaning(which));
    }
    puts(".SH EXIT STATUS");
    put_line(HELP_EXIT_STATUS);
    puts(".SH SEE ALSO\nThe manual is installed in share/doc/amx-mfu.");
}
