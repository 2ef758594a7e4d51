package adjudicate

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// null stands for SQL's NULL, which is not the same as empty text.
const null = "\x00NULL"

func (r reading) sqlite(file, name string) error {
	file, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"), RawQuery: "mode=ro"}
	// An immutable database is read without leaving files in the evidence, but also without its WAL.
	if _, err := os.Stat(file + "-wal"); errors.Is(err, os.ErrNotExist) {
		uri.RawQuery += "&immutable=1"
	}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return err
	}
	defer db.Close()
	definitions := map[string]string{}
	err = eachRow(db, "SELECT type, name, sql FROM sqlite_schema", nil, func(cells []string) {
		r.note(name+" "+cells[0]+" "+cells[1], cells[2])
		if cells[0] == "table" && !strings.HasPrefix(cells[1], "sqlite_") {
			definitions[cells[1]] = cells[2]
		}
	})
	for table, definition := range definitions {
		err = errors.Join(err, r.table(db, name, table, definition))
	}
	return err
}

func (r reading) table(db *sql.DB, file, table, definition string) error {
	var s *surface
	var waived []int
	return eachRow(db, `SELECT * FROM "`+strings.ReplaceAll(table, `"`, `""`)+`"`, func(columns []string) {
		generated := 0
		if firstColumn, _, _ := strings.Cut(definition, ","); strings.Contains(strings.ToUpper(firstColumn), "INTEGER PRIMARY KEY") {
			generated = 1
		}
		s = r.surface(file+"/"+table, generated, columns...)
		for i, column := range columns {
			if slices.Contains(r.waived, column) {
				waived = append(waived, i)
			}
		}
	}, func(cells []string) {
		for _, i := range waived {
			cells[i] = ""
		}
		s.add(cells...)
	})
}

func eachRow(db *sql.DB, query string, header, row func([]string)) error {
	rows, err := db.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	if header != nil {
		header(columns)
	}
	values, into, cells := make([]sql.NullString, len(columns)), make([]any, len(columns)), make([]string, len(columns))
	for i := range values {
		into[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		for i, value := range values {
			if cells[i] = value.String; !value.Valid {
				cells[i] = null
			}
		}
		row(cells)
	}
	return rows.Err()
}
