package oracle

// A Query is a SELECT statement whose rows are a surface of a SQL oracle.
type Query struct {
	SQL string
	// Key names the columns that identify a row, if any do.
	Key []string
}
