package adjudicate

import "slices"

// nobody is the owner of a record that fits several courses equally well.
const nobody = -1

// owners tells which course a wrong record belongs to. Its maps lead to an index into the courses.
type owners struct {
	before state
	// replaced holds the records that steps update, with their ids.
	replaced map[located]int
	// copies holds every version of every record of the work, without generated columns.
	copies map[located]int
	// keyed holds the cells in which those records carry their item's key.
	keyed map[cellAt]int
	// nearly holds those records once for each column, with that column left out.
	nearly map[cellAt]int
}

type cellAt struct {
	surface string
	column  int
	value   string
}

// damaged returns the indexes of the courses that own a record of wrong, which is what no course explains.
func (c *Case) damaged(wrong difference) map[int]bool {
	if len(wrong) == 0 {
		return nil
	}
	o := ownersOf(c.courses, c.before)
	damaged := map[int]bool{}
	vanished := map[[2]string]bool{}
	for at, n := range wrong {
		if n > 0 {
			continue
		}
		vanished[[2]string{at.surface, at.record.cells()[0]}] = true
		if owner, ok := o.replaced[at]; ok {
			damaged[owner] = true
		}
	}
	for at, n := range wrong {
		if n > 0 && c.before[at.surface] != nil {
			edited := vanished[[2]string{at.surface, at.record.cells()[0]}]
			damaged[o.of(at, edited)] = true
		}
	}
	return damaged
}

func ownersOf(courses []course, before state) owners {
	o := owners{before, map[located]int{}, map[located]int{}, map[cellAt]int{}, map[cellAt]int{}}
	for i, c := range courses {
		for _, s := range c.steps {
			for _, at := range s.gone {
				assign(o.replaced, at, i)
			}
			for _, at := range slices.Concat(s.gone, s.made) {
				cells := o.content(at)
				assign(o.copies, located{at.surface, pack(cells)}, i)
				for column, cell := range cells {
					if cell == c.key {
						assign(o.keyed, cellAt{at.surface, column, cell}, i)
					}
					if rest, ok := without(cells, column); ok {
						assign(o.nearly, cellAt{at.surface, column, rest}, i)
					}
				}
			}
		}
	}
	return o
}

func assign[K comparable](owners map[K]int, key K, owner int) {
	if other, taken := owners[key]; taken && other != owner {
		owner = nobody
	}
	owners[key] = owner
}

// of finds the owner of a record that appeared: the course that it copies, or else
// from whose record it differs in one cell, or else whose key it carries.
// The key comes last because it may be the very cell that is wrong.
// An edited record stays with the owner of its old version, unless it has become an exact copy.
func (o owners) of(at located, edited bool) int {
	cells := o.content(at)
	if owner, ok := o.copies[located{at.surface, pack(cells)}]; ok {
		return owner
	}
	if edited {
		return nobody
	}
	found := nobody
	for column := range cells {
		rest, _ := without(cells, column)
		owner, ok := o.nearly[cellAt{at.surface, column, rest}]
		if !ok {
			continue
		}
		if owner == nobody || found != nobody && found != owner {
			return nobody
		}
		found = owner
	}
	if found != nobody {
		return found
	}
	for column, cell := range cells {
		if owner, ok := o.keyed[cellAt{at.surface, column, cell}]; ok {
			return owner
		}
	}
	return nobody
}

// content returns a record's cells with the generated ones blank.
func (o owners) content(at located) []string {
	cells := at.record.cells()
	clear(cells[:min(len(cells), o.before[at.surface].generated)])
	return cells
}

// without packs all cells but one, and reports whether any of them holds a value.
func without(cells []string, column int) (string, bool) {
	rest := slices.Delete(slices.Clone(cells), column, column+1)
	return string(pack(rest)), slices.ContainsFunc(rest, func(cell string) bool { return cell != "" && cell != null })
}
