#include "headline/statements.hpp"

int main() { return bench::run_worker_loop(headline::kStatements); }
