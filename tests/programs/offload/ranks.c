// An MPI program whose ranks each run one region rank + 1 times. usage: ranks [killed|uneven|even]
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static double work(int rounds) {
  double sum = 0;
  // clang-format off
#pragma omp target teams map(tofrom : sum) num_teams(1)  // @ranks
  for (int round = 0; round < rounds; ++round) sum = sum * 0.5 + 1;
  // clang-format on
  return sum;
}

int main(int count, char** arguments) {
  const char* mode = count > 1 ? arguments[1] : "";
  int rank = 0;
  int size = 0;
  MPI_Init(&count, &arguments);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int is_slow = strstr(mode, "even") != NULL;
  const int runs = strcmp(mode, "even") == 0 ? 4 : is_slow ? 1 + 7 * rank : 1 + rank;
  for (int run = 0; run < runs; ++run) work(is_slow ? 20000000 : 1);
  MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(mode, "killed") == 0 && rank == 1) raise(SIGKILL);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("%d ranks\n", size);
  MPI_Finalize();
  return 0;
}
