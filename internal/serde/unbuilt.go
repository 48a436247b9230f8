package serde

import "errors"

var errUnbuilt = errors.New("this format is not built yet")

func compileAvro(string, []source) (format, error)       { return nil, errUnbuilt }
func compileProtobuf(string, []source) (format, error)   { return nil, errUnbuilt }
func compileJSONSchema(string, []source) (format, error) { return nil, errUnbuilt }
