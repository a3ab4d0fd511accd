#include "tools/cli/commands.h"

int main(int argc, char **argv) {
    (void)argc;
    return cli_main(argv);
}
