package pdf

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/md5"
	"crypto/rc4"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

// A lock decrypts a file whose user password is empty. Any viewer opens such a
// file: its owner has only restricted what may be done with it. See ISO 32000-2, 7.6.
type lock struct {
	key []byte
	// The methods are V2 for RC4, AESV2, AESV3, or empty for what is not encrypted.
	strings, streams, attachments name
}

// emptyPassword is the padding that makes a password 32 bytes long.
const emptyPassword = "\x28\xbf\x4e\x5e\x4e\x75\x8a\x41\x64\x00\x4e\x56\xff\xfa\x01\x08" +
	"\x2e\x2e\x00\xb6\xd0\x68\x3e\x80\x2f\x0c\xa9\xfe\x64\x53\x69\x7a"

// unlock must come before any object but the index is read.
func (f *File) unlock() error {
	settings := f.dict(f.trailer["Encrypt"])
	if f.name(settings["Filter"]) != "Standard" {
		return ErrEncrypted
	}
	l := &lock{strings: "V2", streams: "V2", attachments: "V2"}
	if f.count(settings["V"]) >= 4 {
		method := func(key name) name {
			filter := f.name(settings[key])
			if key == "EFF" {
				filter = cmp.Or(filter, f.name(settings["StmF"]))
			}
			return f.name(f.dict(f.dict(settings["CF"])[filter])["CFM"])
		}
		l.strings, l.streams, l.attachments = method("StrF"), method("StmF"), method("EFF")
	}
	switch revision := f.count(settings["R"]); revision {
	case 2, 3, 4:
		l.key = f.md5Key(settings, revision)
	case 5, 6:
		l.key = f.sha2Key(settings, revision)
	}
	if l.key == nil {
		return ErrEncrypted
	}
	f.lock = l
	clear(f.objects)
	clear(f.packs)
	return nil
}

// md5Key follows algorithms 2 and 6. It returns nil if the password is not empty.
func (f *File) md5Key(settings dict, revision int) []byte {
	size := 5
	switch revision {
	case 4:
		size = 16
	case 3:
		size = min(max(f.count(settings["Length"])/8, 5), 16)
	}
	var id string
	if ids := f.list(f.trailer["ID"]); len(ids) > 0 {
		id = as[string](f, ids[0])
	}
	owner, user := as[string](f, settings["O"]), as[string](f, settings["U"])
	seed := binary.LittleEndian.AppendUint32([]byte(emptyPassword+owner[:min(len(owner), 32)]), uint32(int64(f.number(settings["P"]))))
	seed = append(seed, id...)
	if revision == 4 && as[keyword](f, settings["EncryptMetadata"]) == "false" {
		seed = append(seed, "\xff\xff\xff\xff"...)
	}
	digest := md5.Sum(seed)
	for i := 0; revision > 2 && i < 50; i++ {
		digest = md5.Sum(digest[:size])
	}
	key, proof := digest[:size], []byte(emptyPassword)
	rounds := 1
	if revision > 2 {
		hashed := md5.Sum([]byte(emptyPassword + id))
		proof, rounds = hashed[:], 20
	}
	for round := range rounds {
		varied := slices.Clone(key)
		for i := range varied {
			varied[i] ^= byte(round)
		}
		proof = withRC4(varied, proof)
	}
	if !strings.HasPrefix(user, string(proof)) {
		return nil
	}
	return key
}

// sha2Key follows algorithm 2.A. It returns nil if the password is not empty.
func (f *File) sha2Key(settings dict, revision int) []byte {
	user, wrapped := []byte(as[string](f, settings["U"])), []byte(as[string](f, settings["UE"]))
	if len(user) < 48 || len(wrapped) < 32 || !bytes.Equal(hashSalt(user[32:40], revision), user[:32]) {
		return nil
	}
	block, _ := aes.NewCipher(hashSalt(user[40:48], revision)) // 32 bytes are a valid key
	key := wrapped[:32]
	cipher.NewCBCDecrypter(block, make([]byte, aes.BlockSize)).CryptBlocks(key, key)
	return key
}

// hashSalt is algorithm 2.B for the empty password. It ends within 288 rounds.
func hashSalt(salt []byte, revision int) []byte {
	first := sha256.Sum256(salt)
	digest := first[:]
	for round, last := 0, 0; revision == 6 && (round < 64 || last > round-32); round++ {
		data := bytes.Repeat(digest, 64)
		block, _ := aes.NewCipher(digest[:16]) // 16 bytes are a valid key
		cipher.NewCBCEncrypter(block, digest[16:32]).CryptBlocks(data, data)
		sum := 0
		for _, b := range data[:16] {
			sum += int(b)
		}
		hash := sha256.New()
		switch sum % 3 {
		case 1:
			hash = sha512.New384()
		case 2:
			hash = sha512.New()
		}
		hash.Write(data)
		digest, last = hash.Sum(nil), int(data[len(data)-1])
	}
	return digest[:32]
}

func withRC4(key, data []byte) []byte {
	stream, _ := rc4.NewCipher(key) // keys here have 5 to 32 bytes
	out := make([]byte, len(data))
	stream.XORKeyStream(out, data)
	return out
}

// decrypt returns an indirect object with its strings and its stream decrypted.
func (f *File) decrypt(o object, ref reference, generation int) object {
	open := func(method name, data []byte) []byte {
		if f.fail(f.budget.spendBytes(len(data))); f.err != nil {
			return nil
		}
		plain, err := f.lock.open(method, ref, generation, data)
		f.fail(err)
		return plain
	}
	switch v := o.(type) {
	case string:
		return string(open(f.lock.strings, []byte(v)))
	case array:
		for i := range v {
			v[i] = f.decrypt(v[i], ref, generation)
		}
	case dict:
		for key := range v {
			// The contents of a signature are not encrypted.
			if key != "Contents" || v["ByteRange"] == nil {
				v[key] = f.decrypt(v[key], ref, generation)
			}
		}
	case stream:
		method := f.lock.streams
		if v.dict["Type"] == name("EmbeddedFile") {
			method = f.lock.attachments
		}
		f.decrypt(v.dict, ref, generation)
		return stream{v.dict, open(method, v.raw)}
	}
	return o
}

var errCipher = errors.New("it cannot be decrypted")

// open follows algorithms 1 and 1.A.
func (l *lock) open(method name, ref reference, generation int, data []byte) ([]byte, error) {
	if method == "" || method == "None" || len(data) == 0 {
		return data, nil
	}
	key := l.key
	if method != "AESV3" {
		seed := append(slices.Clone(key), byte(ref), byte(ref>>8), byte(ref>>16), byte(generation), byte(generation>>8))
		if method == "AESV2" {
			seed = append(seed, "sAlT"...)
		}
		digest := md5.Sum(seed)
		key = digest[:min(len(key)+5, len(digest))]
	}
	if method == "V2" {
		return withRC4(key, data), nil
	}
	// A line end may follow the last block.
	data = data[:len(data)-len(data)%aes.BlockSize]
	block, err := aes.NewCipher(key)
	if err != nil || len(data) == 0 || method != "AESV2" && method != "AESV3" {
		return nil, errCipher
	}
	plain := make([]byte, len(data)-aes.BlockSize)
	cipher.NewCBCDecrypter(block, data[:aes.BlockSize]).CryptBlocks(plain, data[aes.BlockSize:])
	if len(plain) == 0 {
		return nil, nil
	}
	padding := int(plain[len(plain)-1])
	if padding == 0 || padding > aes.BlockSize {
		return nil, errCipher
	}
	return plain[:len(plain)-padding], nil
}
