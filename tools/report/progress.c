#include "tools/report/progress.h"

#include "tools/report/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

progress progress_start(FILE *stream, double now) {
    const char *kind = getenv("TERM");
    const bool draws = isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
    return (progress){.terminal = draws ? stream : NULL, .started = now};
}

static label time_left(double elapsed, double done) {
    if (done < 0.02) {
        return label_of("%s", "");
    }
    const long seconds = lround(elapsed * (1 - done) / done);
    return label_of("%ld:%02ld left", seconds / 60, seconds % 60);
}

void progress_show(progress *bar, double done, const char *step, double now) {
    static const char full[] = "########################";
    if (!bar->terminal || (bar->visible && now - bar->drawn_at < 0.1)) {
        return;
    }
    done = fmin(fmax(done, 0), 1);
    const int width = (int)strlen(full);
    const label line = label_of("[%-*.*s] %3.0f%%  %-10s  %s", width, (int)(done * width), full,
                                100 * done, time_left(now - bar->started, done).text, step);
    /* A line that wrapped could not be erased. */
    struct winsize size = {0};
    const bool known = ioctl(fileno(bar->terminal), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    fprintf(bar->terminal, "\r%.*s\033[K", known ? size.ws_col - 1 : 79, line.text);
    fflush(bar->terminal);
    bar->visible = true;
    bar->drawn_at = now;
}

void progress_hide(progress *bar) {
    if (bar->visible) {
        fputs("\r\033[K", bar->terminal);
        fflush(bar->terminal);
        bar->visible = false;
    }
}
