#include "tools/cli/commands.h"

enum { TERM_WIDTH = 22 };

static void show_entry(const char *term, const char *meaning) {
    printf("  %-*s", TERM_WIDTH - 2, term);
    page_wrap(stdout, meaning, TERM_WIDTH, TERM_WIDTH);
}

static void show_flags(const command *topic) {
    for (flag which = 0; which < FLAG_COUNT; which++) {
        const flag_info *info = flag_info_of(which);
        if (!(flags_with_companions(topic->flags) & FLAG_BIT(which))) {
            continue;
        }
        text meaning = {0};
        text_add(&meaning, "%s", info->help);
        if (info->name_at && which != FLAG_KERNEL) {
            text_add(&meaning, ": ");
            request_add_choices(&meaning, which);
        }
        show_entry(label_of("%s %s", info->name, info->value).text, text_of(&meaning));
        text_free(&meaning);
    }
    if (topic->flags & FLAG_BIT(FLAG_FORMAT)) {
        puts("\nNAMES and NUMBERS are comma lists, and the lists multiply into cases. NAMES can be "
             "`all`.\nNUMBERS can hold ranges: 1-8, 64-256+64, '64-4096*2'.");
    }
}

static void show_examples(const command *topic) {
    puts("\nExamples:");
    for (const char *line = topic->examples; *line;) {
        const int length = (int)strcspn(line, "\n");
        printf("  amx-mfu %s%s%.*s\n", topic->name, length ? " " : "", length, line);
        line += length + (line[length] != '\0');
    }
}

void help_show(const command *topic) {
    if (topic) {
        const char *files = topic->files_usage ? topic->files_usage : "FILE...";
        printf("Usage: amx-mfu %s %s[FLAGS]\n\n%s.\n", topic->name,
               topic->takes_files ? label_of("%s ", files).text : "", topic->summary);
        page_wrap(stdout, topic->details, 0, 0);
        puts("\nFlags:");
    } else {
        puts("Usage: amx-mfu [COMMAND] [FLAGS]\n\n"
             "Measures MFU, the share of the matrix unit's peak that does useful work, for each "
             "task of an LLM.\n\nCommands:");
        for (size_t i = 0; command_at(i); i++) {
            show_entry(command_at(i)->name, command_at(i)->summary);
        }
        topic = command_at(0);
        printf("\n`amx-mfu COMMAND --help` describes one. With no command, %s runs. Its flags:\n",
               topic->name);
    }
    show_flags(topic);
    show_examples(topic);
    puts("\nExit status: 0 all well, 1 a case was wrong or failed, 2 bad usage or input.");
}
