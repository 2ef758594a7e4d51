package pdf

import (
	"bytes"
	"compress/zlib"
	"encoding/ascii85"
	"errors"
	"fmt"
	"io"

	"golang.org/x/image/tiff/lzw"
)

// decode returns a stream's contents, or nothing once the file has failed.
func (f *File) decode(s stream) []byte {
	f.fail(f.budget.spendSteps(1))
	data, parameters := s.raw, f.list(s.dict["DecodeParms"])
	for i, filter := range f.list(s.dict["Filter"]) {
		if f.err != nil || len(data) == 0 {
			break
		}
		var err error
		if data, err = f.unfilter(f.name(filter), data); err == nil && i < len(parameters) {
			data, err = f.unpredict(f.dict(parameters[i]), data)
		}
		f.fail(err)
	}
	if f.fail(f.budget.spendBytes(len(s.raw))); f.err != nil {
		return nil
	}
	return data
}

func (f *File) unfilter(filter name, data []byte) ([]byte, error) {
	var r io.Reader
	switch filter {
	case "FlateDecode":
		var err error
		if r, err = zlib.NewReader(bytes.NewReader(data)); err != nil {
			return nil, err
		}
	case "LZWDecode":
		r = lzw.NewReader(bytes.NewReader(data), lzw.MSB, 8)
	case "ASCII85Decode":
		data, _, _ = bytes.Cut(bytes.TrimPrefix(data, []byte("<~")), []byte("~"))
		r = ascii85.NewDecoder(bytes.NewReader(data))
	case "ASCIIHexDecode":
		r = bytes.NewReader(fromHex(data))
	default:
		return nil, fmt.Errorf("it uses the filter %.40q, which is not supported", filter)
	}
	const maxStreamBytes = 64 << 20
	out, err := io.ReadAll(io.LimitReader(r, maxStreamBytes+1))
	if len(out) > maxStreamBytes {
		err = fmt.Errorf("a stream expands past the limit of %d MB", maxStreamBytes>>20)
	}
	return out, errors.Join(err, f.budget.spendBytes(len(out)))
}

// unpredict undoes the PNG row filters, for samples of one byte.
func (f *File) unpredict(parameters dict, data []byte) ([]byte, error) {
	predictor, width := f.count(parameters["Predictor"]), max(f.count(parameters["Columns"]), 1)
	if predictor < 2 {
		return data, nil
	}
	if predictor < 10 || f.count(parameters["Colors"]) > 1 || len(data)%(width+1) != 0 || len(data) == 0 {
		return nil, errors.New("it uses a predictor that is not supported")
	}
	var out []byte
	for above := make([]byte, width); len(data) > 0; data = data[width+1:] {
		row := data[1 : width+1]
		var left, corner int
		for i, b := range row {
			up := int(above[i])
			guesses := [...]int{0, left, up, (left + up) / 2, paeth(left, up, corner)}
			row[i] = b + byte(guesses[min(int(data[0]), len(guesses)-1)])
			left, corner = int(row[i]), up
		}
		out, above = append(out, row...), row
	}
	return out, nil
}

func paeth(left, up, corner int) int {
	distance := func(n int) int { d := left + up - corner - n; return max(d, -d) }
	best := left
	for _, n := range [...]int{up, corner} {
		if distance(n) < distance(best) {
			best = n
		}
	}
	return best
}
