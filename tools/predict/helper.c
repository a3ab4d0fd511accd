#include "tools/predict/helper.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_for_helper(const job *work) { return work->threads > 1; }

static predicted_case forecast_case(forecaster *f, const predict_options *options, const job *work,
                                    size_t index) {
    return forecast(f, options, work, work->stages[index / work->rival_count],
                    &work->rivals[index % work->rival_count]);
}

/* A case points only at what both processes had before they parted, so it is sent as it is. */
static _Noreturn void help(forecaster *f, const predict_options *options, const job *jobs,
                           size_t count, int out) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const job *work = jobs; work < jobs + count; work++) {
        for (size_t i = 0; is_for_helper(work) && i < work->stage_count * work->rival_count; i++) {
            const predicted_case found = forecast_case(f, options, work, i);
            if (write(out, &found, sizeof found) != (ssize_t)sizeof found) {
                _exit(1);
            }
        }
    }
    _exit(0);
}

predict_helper helper_start(forecaster *f, const predict_options *options, const job *jobs,
                            size_t count) {
    predict_helper helper = {0};
    size_t theirs = 0;
    for (size_t i = 0; i < count; i++) {
        theirs += is_for_helper(&jobs[i]);
    }
    int ends[2];
    if (f->predict != predict_from_source || theirs == 0 || theirs == count || pipe(ends) != 0) {
        return helper;
    }
    fflush(NULL);
    helper.process = fork();
    if (helper.process == 0) {
        close(ends[0]);
        help(f, options, jobs, count, ends[1]);
    }
    close(ends[1]);
    helper.cases = fdopen(ends[0], "r");
    if (!helper.cases) {
        close(ends[0]);
    }
    return helper;
}

void helper_stop(predict_helper *helper) {
    if (helper->cases) {
        fclose(helper->cases);
    }
    if (helper->process > 0) {
        kill(helper->process, SIGKILL);
        waitpid(helper->process, NULL, 0);
    }
    *helper = (predict_helper){0};
}

predicted_case helper_forecast(predict_helper *helper, forecaster *f,
                               const predict_options *options, const job *work, size_t index) {
    if (helper->cases && is_for_helper(work)) {
        predicted_case found;
        if (fread(&found, sizeof found, 1, helper->cases) == 1) {
            return found;
        }
        helper_stop(helper);
    }
    return forecast_case(f, options, work, index);
}
