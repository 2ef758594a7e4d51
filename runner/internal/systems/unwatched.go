package systems

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
)

// Unwatched reports whether comparing the watched records could miss a change to a column.
func (sys *Systems) Unwatched(surface, column string) bool {
	return sys.Surfaces[surface].Derived || sys.Deployment.Ignores(surface, column)
}

// EscapesAudit reports whether an effect says something of an unwatched column.
func (sys *Systems) EscapesAudit(e oracle.Effect) bool {
	return slices.ContainsFunc(slices.Concat(e.Where, e.Has), func(t oracle.Term) bool { return sys.Unwatched(e.Surface, t.Column) }) ||
		sys.Surfaces[e.Surface].Derived
}

// querySources is what a named query reads.
type querySources struct {
	sql    string
	tables []string
	// watched is set if it reads only watched tables, and ignored lists their ignored columns.
	watched bool
	ignored []string
}

// WatchedSources returns the tables that a named query reads, if an effect on it has
// values that follow from watched values alone. Then the audit sees whatever moves
// them, such as a later write that rightly adds to a total without declaring it.
func (sys *Systems) WatchedSources(ctx context.Context, e oracle.Effect) (tables []string, watched bool) {
	ask := func() *querySources { return sys.askSources(context.WithoutCancel(ctx), e.Surface) }
	once, _ := sys.traced.LoadOrStore(e.Surface, sync.OnceValue(ask))
	q := once.(func() *querySources)()
	return q.tables, q.watchedFor(e)
}

func (sys *Systems) askSources(ctx context.Context, surface string) *querySources {
	settings := sys.Deployment.OracleOf(surface)
	_, name, _ := strings.Cut(surface, ".")
	q := &querySources{}
	tracer, traces := sys.Oracles[settings.Name].(oracle.Tracer)
	i := slices.IndexFunc(settings.Queries, func(q gate.Query) bool { return q.Name == name })
	if !traces || i < 0 {
		return q
	}
	tables, known, err := tracer.Sources(ctx, name)
	q.sql, q.watched = strings.ToLower(settings.Queries[i].SQL), known && err == nil
	for _, table := range tables {
		full := settings.Name + "." + table
		q.tables = append(q.tables, full)
		ignored := slices.DeleteFunc(slices.Clone(sys.Surfaces[full].Columns), func(column string) bool { return !sys.Deployment.Ignores(full, column) })
		// A table that the query does not name is behind a view, which may rename its columns.
		hidden := len(ignored) > 0 && !strings.Contains(q.sql, strings.ToLower(table))
		q.watched, q.ignored = q.watched && !sys.Deployment.Ignores(full, "") && !hidden, append(q.ignored, ignored...)
	}
	return q
}

func (q *querySources) watchedFor(e oracle.Effect) bool {
	return q.watched && !slices.ContainsFunc(q.ignored, func(column string) bool {
		named := slices.ContainsFunc(slices.Concat(e.Where, e.Has), func(t oracle.Term) bool { return t.Column == column })
		return named || strings.Contains(q.sql, strings.ToLower(column))
	})
}
