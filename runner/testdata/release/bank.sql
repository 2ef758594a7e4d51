PRAGMA journal_mode=WAL;
CREATE TABLE accounts (number TEXT PRIMARY KEY, owner TEXT, rate REAL, photo BLOB, seen_at TEXT);
CREATE TABLE transfers (id INTEGER PRIMARY KEY, ref TEXT, amount NUMERIC, period TEXT, state TEXT);
CREATE TABLE batches (run TEXT, items INTEGER);
INSERT INTO accounts VALUES ('001', 'Ada', 0.1, x'00ff', ''), ('002', 'Zoë', NULL, NULL, '');
INSERT INTO transfers VALUES (1, 'old', 3.5, '2025-12', 'paid');
-- A table without a key may hold the same row twice.
INSERT INTO batches VALUES ('old', 1), ('old', 1);
