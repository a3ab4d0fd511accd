/* The page's outline. */
#include "tools/html/html.h"

#include "tools/html/markup.h"
#include "tools/html/parts.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_FIGURES = 120 }; /* of one kind in the page */

static const struct {
    const char *name, *words;
} assets[] = {
#include "html_assets.inc"
};

static void write_asset(FILE *out, const char *before, const char *name, const char *after) {
    for (size_t i = 0; i < COUNT_OF(assets); i++) {
        if (strcmp(assets[i].name, name) == 0) {
            fprintf(out, "%s%s%s\n", before, assets[i].words, after);
        }
    }
}

static page_rows gather(const record_list *records, pool *memory) {
    entry *all = pool_allocate(memory, records->count, sizeof *all);
    rows kept = {pool_allocate(memory, records->count, sizeof(entry *)), 0, memory};
    record *context = NULL;
    size_t run = 0;
    bool between = true;
    for (size_t i = 0; i < records->count; i++) {
        record *item = records->items[i];
        if (record_opens_run(item)) {
            context = record_is(item, "type", "context") ? item : NULL;
            between = true;
        }
        if (*record_text(item, "type")) {
            run += between;
            between = false;
            all[kept.count] = (entry){.item = item, .context = context, .run = run};
            kept.at[kept.count] = &all[kept.count];
            kept.count++;
        }
    }
    entries_describe(all, kept.count, memory);
    return page_rows_of(kept);
}

void part_origin(FILE *out, const entry *row) {
    /* The first word of a known source's origin is that source. */
    const char *origin = field(row, "@origin"), *source = field(row, "source");
    const bool named = *source && strncasecmp(origin, source, strlen(source)) == 0 &&
                       origin[strlen(source)] == ' ';
    if (named) {
        markup_element(out,
                       field_is(row, "source", "measured")    ? "span class=\"badge measured\""
                       : field_is(row, "source", "predicted") ? "span class=\"badge predicted\""
                                                              : "span class=\"badge\"",
                       label_of("%.*s", (int)strlen(source), origin).text);
    }
    markup_text(out, origin + (named ? strlen(source) : 0));
}

void part_absent(FILE *out, const char *command) {
    fputs("<p class=\"absent\">These records have nothing for this section. It comes from ", out);
    markup_element(out, "code", command);
    fputs(".</p>\n", out);
}

/* Draws a figure, and returns what tells it from the others of its kind. */
static const char *draw(canvas *c, const figure_kind *kind, const char *name, rows shown) {
    canvas_open(c, name, shown.memory);
    kind->draw(c, shown);
    return pool_text(shown.memory, "%s · %s", c->subject, field(c->lead, "@origin"));
}

static void write_figures(FILE *out, const figure_kind *kind, groups found) {
    fprintf(out, "<section id=\"%s\">\n<h2>%s</h2>\n", kind->name, kind->heading);
    markup_element(out, "p class=\"about\"", kind->about);
    if (!found.count) {
        part_absent(out, kind->command);
    }
    for (size_t i = 0; i < found.count && i < MOST_FIGURES; i++) {
        const label name = figure_name(kind, i);
        canvas c;
        fprintf(out, "<figure data-name=\"%s\" data-subject=\"", name.text);
        markup_text(out, draw(&c, kind, name.text, found.at[i]));
        fprintf(out, "\"%s>\n", i ? " hidden" : "");
        canvas_close(&c, out);
        fputs("</figure>\n", out);
    }
    if (found.count > MOST_FIGURES) {
        fprintf(out,
                "<p class=\"about\">The page holds %d of these %zu figures. <code>amx-mfu report "
                "FILE --figure list</code> has them all.</p>\n",
                MOST_FIGURES, found.count);
    }
    fputs("</section>\n", out);
}

void html_write(FILE *out, const record_list *records) {
    pool memory = {0};
    const page_rows from = gather(records, &memory);
    groups *found = NULL;
    const figure_kind *kind;
    fputs(HTML_OPENING, out);
    write_asset(out, "", "head", "");
    write_asset(out, "<style>\n", "style", "</style>\n</head>\n<body>");
    fputs("<nav><b>amx-mfu</b> <a href=\"#findings\">Findings</a>\n", out);
    for (size_t i = 0; (kind = figure_kind_at(i)); i++) {
        found = must_grow(found, i, sizeof *found);
        found[i] = kind->find(&from);
        if (found[i].count || kind->command) {
            fprintf(out, "<a href=\"#%s\">%s</a>\n", kind->name, kind->heading);
        }
    }
    fputs("<a href=\"#cases\">Cases</a> <a href=\"#method\">Machine and method</a></nav>\n<main>\n"
          "<section id=\"findings\">\n<h1>How much of the peak does useful work</h1>\n",
          out);
    part_findings(out, &from);
    fputs("</section>\n", out);
    part_selftest(out, &from);
    for (size_t i = 0; found && (kind = figure_kind_at(i)); i++) {
        if (found[i].count || kind->command) {
            write_figures(out, kind, found[i]);
        }
    }
    part_against(out, &from);
    fputs("<section id=\"cases\">\n<h2>Every case</h2>\n", out);
    part_cases(out, &from);
    fputs("</section>\n<section id=\"method\">\n<h2>Machine and method</h2>\n", out);
    part_runs(out, &from);
    write_asset(out, "", "method", "</section>\n</main>");
    write_asset(out, "<script>\n", "figures", "");
    write_asset(out, "", "cases", "</script>\n</body>\n</html>");
    free(found);
    pool_free(&memory);
}

static void list_figure(FILE *out, const figure_kind *kind, const char *name, rows shown) {
    canvas c;
    text line = {0};
    text_add(&line, "%-14s %s", name, draw(&c, kind, name, shown));
    canvas_close(&c, NULL);
    text_defuse(&line);
    fprintf(out, "%s\n", line.data);
    text_free(&line);
}

bool html_write_figure(FILE *out, const record_list *records, const char *name, fault *why) {
    pool memory = {0};
    const page_rows from = gather(records, &memory);
    const bool listing = strcmp(name, "list") == 0;
    bool done = listing;
    text choices = {0};
    const figure_kind *kind;
    for (size_t k = 0; (kind = figure_kind_at(k)); k++) {
        const groups found = kind->find(&from);
        for (size_t i = 0; i < found.count; i++) {
            const label own = figure_name(kind, i);
            if (listing) {
                list_figure(out, kind, own.text, found.at[i]);
            } else if (strcmp(own.text, name) == 0) {
                canvas c;
                draw(&c, kind, name, found.at[i]);
                canvas_close(&c, out);
                done = true;
            }
        }
        if (found.count) {
            text_add(&choices, ", %s%s%s", kind->name, found.count > 1 ? " to " : "",
                     found.count > 1 ? figure_name(kind, found.count - 1).text : "");
        }
    }
    if (!done) {
        fault_set(why, "--figure: these records have no '%.60s'; choose from list%s", name,
                  text_of(&choices));
    }
    text_free(&choices);
    pool_free(&memory);
    return done;
}
