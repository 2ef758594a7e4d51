package table

import (
	"fmt"
	"strings"
)

// A scanner splits delimited text into rows. encoding/csv will not do: it turns
// CRLF inside a value into LF, and takes neither CR line ends nor a bare quote
// unless it also forgives a quote that is never closed.
type scanner struct {
	text      string
	delimiter string
	encoding  string
	// padded says that a space follows each delimiter, and is no part of the value.
	padded bool
	line   int
	offset int
	width  int
}

// next returns the next row that is not empty, and whether there was one. A
// malformed cell is marked, not fatal, since it may be part of a title.
func (s *scanner) next() (Row, bool) {
	for s.text != "" {
		before := s.text
		row := Row{Number: s.line, Start: s.offset, Cells: make([]Cell, 0, s.width)}
		for more := true; more; {
			cell := s.cell(len(row.Cells) > 0)
			s.text, more = strings.CutPrefix(s.text, s.delimiter)
			if len(row.Cells) < maxColumns {
				row.Cells = append(row.Cells, cell)
			} else if cell.Text != "" {
				row.Cells[maxColumns-1].Problem = fmt.Sprintf("the row has more than the limit of %d columns; check the delimiter", maxColumns)
			}
		}
		if s.text != "" {
			s.text = strings.TrimPrefix(strings.TrimPrefix(s.text, "\r"), "\n")
			s.line++
		}
		s.offset += encodedLength(before[:len(before)-len(s.text)], s.encoding)
		row.End, s.width = s.offset, len(row.Cells)
		if row.filled() > 0 {
			return row, true
		}
	}
	return Row{}, false
}

func (s *scanner) cell(afterDelimiter bool) Cell {
	if s.padded && afterDelimiter {
		s.text = strings.TrimPrefix(s.text, " ")
	}
	if rest := s.skipSpace(s.text); strings.HasPrefix(rest, `"`) {
		s.text = rest[1:]
		return s.quoted()
	}
	return Cell{Text: s.bare()}
}

func (s *scanner) skipSpace(text string) string {
	for s.delimiter != " " && strings.HasPrefix(text, " ") {
		text = text[1:]
	}
	return text
}

func (s *scanner) bare() string {
	end := 0
	for ; end < len(s.text); end++ {
		if b := s.text[end]; b == '\n' || b == '\r' || b == s.delimiter[0] && strings.HasPrefix(s.text[end:], s.delimiter) {
			break
		}
	}
	value := s.text[:end]
	s.text = s.text[end:]
	return value
}

func (s *scanner) quoted() Cell {
	end := 0
	for {
		n := strings.IndexByte(s.text[end:], '"')
		if n < 0 {
			return Cell{Text: s.bare(), Problem: "a quote is opened and never closed, so the file may be cut off; close it, or export the file again"}
		}
		end += n
		if !strings.HasPrefix(s.text[end:], `""`) {
			break
		}
		end += 2
	}
	cell := Cell{Text: strings.ReplaceAll(s.text[:end], `""`, `"`)}
	s.line += lineOf(cell.Text) - 1
	s.text = s.skipSpace(s.text[end+1:])
	if stray := s.bare(); stray != "" {
		cell.Problem = fmt.Sprintf(`%s follows a closing quote; quote the whole value, and write a quote inside it as ""`, Quote(stray))
	}
	return cell
}
