#include "tools/cli/commands.h"

enum { TERM_WIDTH = 22 };

static void show_entry(const char *term, const char *meaning) {
    if (printf("  %-*s ", TERM_WIDTH - 3, term) > TERM_WIDTH) {
        printf("\n%*s", TERM_WIDTH, "");
    }
    page_wrap(stdout, meaning, TERM_WIDTH, TERM_WIDTH);
}

text help_meaning(flag which) {
    const flag_info *info = flag_info_of(which);
    text meaning = {0};
    text_add(&meaning, "%s", info->help);
    if (info->name_at && which != FLAG_KERNEL) {
        text_add(&meaning, ": ");
        request_add_choices(&meaning, which);
    }
    return meaning;
}

label help_usage(const command *topic) {
    const char *files = topic->files_usage ? topic->files_usage : "FILE...";
    return label_of("amx-mfu %s %s[FLAGS]", topic->name,
                    topic->takes_files ? label_of("%s ", files).text : "");
}

static void show_flags(const command *topic) {
    for (flag which = 0; which < FLAG_COUNT; which++) {
        const flag_info *info = flag_info_of(which);
        if (!(flags_with_companions(topic->flags) & FLAG_BIT(which))) {
            continue;
        }
        text meaning = help_meaning(which);
        show_entry(label_of("%s %s", info->name, info->value).text, text_of(&meaning));
        text_free(&meaning);
    }
    if (topic->flags & FLAG_BIT(FLAG_FORMAT)) {
        puts("\n" HELP_LISTS);
    }
}

text help_examples(const command *topic, const char *margin) {
    text lines = {0};
    for (const char *line = topic->examples; *line;) {
        const int length = (int)strcspn(line, "\n");
        text_item(&lines, "\n", "%samx-mfu %s%s%.*s", margin, topic->name, length ? " " : "",
                  length, line);
        line += length + (line[length] != '\0');
    }
    return lines;
}

void help_show(const command *topic) {
    if (topic) {
        printf("Usage: %s\n\n%s.\n", help_usage(topic).text, topic->summary);
        page_wrap(stdout, topic->details, 0, 0);
        puts("\nFlags:");
    } else {
        puts("Usage: amx-mfu [COMMAND] [FLAGS]\n\n" HELP_PURPOSE "\n\nCommands:");
        for (size_t i = 0; command_at(i); i++) {
            show_entry(command_at(i)->name, command_at(i)->summary);
        }
        topic = command_at(0);
        printf("\n`amx-mfu COMMAND --help` describes one. With no command, %s runs. Its flags:\n",
               topic->name);
    }
    show_flags(topic);
    text examples = help_examples(topic, "  ");
    printf("\nExamples:\n%s\n\nExit status: " HELP_EXIT_STATUS "\n", text_of(&examples));
    text_free(&examples);
}
