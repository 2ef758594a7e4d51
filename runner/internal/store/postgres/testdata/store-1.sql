-- A store of schema version 1, as it was released. Every later version must open it.
SET search_path = countersign;
CREATE SCHEMA IF NOT EXISTS countersign;
CREATE TABLE store (id text NOT NULL, version int NOT NULL, production bool NOT NULL DEFAULT false);
CREATE TABLE runs (
	number bigint GENERATED ALWAYS AS IDENTITY, id text PRIMARY KEY, nonce text UNIQUE, summary bytea, summary_seq int);
CREATE TABLE lines (run text, seq int, text bytea NOT NULL, private bytea, PRIMARY KEY (run, seq));
CREATE TABLE blobs (run text, name text, data bytea NOT NULL, PRIMARY KEY (run, name));
CREATE TABLE claims (
	id bytea PRIMARY KEY, scope text NOT NULL, key text NOT NULL, run text NOT NULL, digest text NOT NULL,
	verified bool NOT NULL DEFAULT false);
INSERT INTO store VALUES ('SAMPLE', 1, true);
INSERT INTO runs (id, nonce) VALUES ('r', 'n');
INSERT INTO lines VALUES ('r', 1, 'first', NULL);
INSERT INTO claims VALUES (sha256('7:refundsA-1'), 'refunds', 'A-1', 'r', 'values', true);
