package pgtest_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/pgtest"
)

func TestCommitsSurviveARestart(t *testing.T) {
	server := pgtest.Start(t)
	database := server.NewDatabase(t)
	server.Exec(t, database, "CREATE TABLE t AS SELECT 7 AS n")

	server.Stop()
	_, err := pgx.Connect(t.Context(), server.URL(database))
	require.Error(t, err)

	server.Restart(t)
	var n int
	require.NoError(t, server.Connect(t, database).QueryRow(t.Context(), "SELECT n FROM t").Scan(&n))
	require.Equal(t, 7, n)
}
