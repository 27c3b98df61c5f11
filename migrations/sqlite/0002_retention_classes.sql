-- `log.retention` gains the two values that ../postgres describes, and the tables stay as they are. The
-- format's number alone keeps out a program of format 1, which would compact rows with those values away.
SELECT 1;
