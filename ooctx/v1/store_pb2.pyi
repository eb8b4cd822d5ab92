import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from ooctx.v1 import branches_pb2 as _branches_pb2
from ooctx.v1 import common_pb2 as _common_pb2
from ooctx.v1 import context_pb2 as _context_pb2
from ooctx.v1 import memory_pb2 as _memory_pb2
from ooctx.v1 import reading_pb2 as _reading_pb2
from ooctx.v1 import tools_pb2 as _tools_pb2
from ooctx.v1 import value_pb2 as _value_pb2
from ooctx.v1 import writing_pb2 as _writing_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TransactRequest(_message.Message):
    __slots__ = ("begin", "commit", "abort", "changes", "get", "batch_get", "find", "query", "history", "read_index", "call_tool", "save", "update", "delete", "transition", "call", "link", "unlink", "search", "resolve", "pack", "merge", "handoff", "checkpoint", "rollback", "undo", "inbox", "claim", "release", "sweep", "read_blob", "set_fact", "note", "send", "alias", "subscribe", "advance", "add_turns", "recall", "edited")
    class Commit(_message.Message):
        __slots__ = ("return_changes", "retry")
        RETURN_CHANGES_FIELD_NUMBER: _ClassVar[int]
        RETRY_FIELD_NUMBER: _ClassVar[int]
        return_changes: bool
        retry: bool
        def __init__(self, return_changes: _Optional[bool] = ..., retry: _Optional[bool] = ...) -> None: ...
    class Abort(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Changes(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    BEGIN_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    ABORT_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    GET_FIELD_NUMBER: _ClassVar[int]
    BATCH_GET_FIELD_NUMBER: _ClassVar[int]
    FIND_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    READ_INDEX_FIELD_NUMBER: _ClassVar[int]
    CALL_TOOL_FIELD_NUMBER: _ClassVar[int]
    SAVE_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    TRANSITION_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    UNLINK_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    RESOLVE_FIELD_NUMBER: _ClassVar[int]
    PACK_FIELD_NUMBER: _ClassVar[int]
    MERGE_FIELD_NUMBER: _ClassVar[int]
    HANDOFF_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    ROLLBACK_FIELD_NUMBER: _ClassVar[int]
    UNDO_FIELD_NUMBER: _ClassVar[int]
    INBOX_FIELD_NUMBER: _ClassVar[int]
    CLAIM_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    SWEEP_FIELD_NUMBER: _ClassVar[int]
    READ_BLOB_FIELD_NUMBER: _ClassVar[int]
    SET_FACT_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    SEND_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIBE_FIELD_NUMBER: _ClassVar[int]
    ADVANCE_FIELD_NUMBER: _ClassVar[int]
    ADD_TURNS_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    EDITED_FIELD_NUMBER: _ClassVar[int]
    begin: _common_pb2.WriteOptions
    commit: TransactRequest.Commit
    abort: TransactRequest.Abort
    changes: TransactRequest.Changes
    get: _reading_pb2.GetRequest
    batch_get: _reading_pb2.BatchGetRequest
    find: _reading_pb2.FindRequest
    query: _reading_pb2.QueryRequest
    history: _reading_pb2.HistoryRequest
    read_index: _reading_pb2.ReadIndexRequest
    call_tool: _tools_pb2.CallToolRequest
    save: _writing_pb2.SaveRequest
    update: _writing_pb2.UpdateRequest
    delete: _writing_pb2.DeleteRequest
    transition: _writing_pb2.TransitionRequest
    call: _writing_pb2.CallRequest
    link: _writing_pb2.LinkRequest
    unlink: _writing_pb2.UnlinkRequest
    search: _context_pb2.SearchRequest
    resolve: _context_pb2.ResolveRequest
    pack: _context_pb2.PackRequest
    merge: _writing_pb2.MergeRequest
    handoff: _context_pb2.HandoffRequest
    checkpoint: _writing_pb2.CheckpointRequest
    rollback: _writing_pb2.RollbackRequest
    undo: _writing_pb2.UndoRequest
    inbox: _memory_pb2.InboxRequest
    claim: _memory_pb2.ClaimRequest
    release: _memory_pb2.ReleaseRequest
    sweep: _writing_pb2.SweepRequest
    read_blob: _reading_pb2.ReadBlobRequest
    set_fact: _memory_pb2.SetFactRequest
    note: _memory_pb2.NoteRequest
    send: _memory_pb2.SendRequest
    alias: _memory_pb2.AliasRequest
    subscribe: _memory_pb2.SubscribeRequest
    advance: _memory_pb2.AdvanceRequest
    add_turns: _memory_pb2.AddTurnsRequest
    recall: _context_pb2.RecallRequest
    edited: _value_pb2.Entity
    def __init__(self, begin: _Optional[_Union[_common_pb2.WriteOptions, _Mapping]] = ..., commit: _Optional[_Union[TransactRequest.Commit, _Mapping]] = ..., abort: _Optional[_Union[TransactRequest.Abort, _Mapping]] = ..., changes: _Optional[_Union[TransactRequest.Changes, _Mapping]] = ..., get: _Optional[_Union[_reading_pb2.GetRequest, _Mapping]] = ..., batch_get: _Optional[_Union[_reading_pb2.BatchGetRequest, _Mapping]] = ..., find: _Optional[_Union[_reading_pb2.FindRequest, _Mapping]] = ..., query: _Optional[_Union[_reading_pb2.QueryRequest, _Mapping]] = ..., history: _Optional[_Union[_reading_pb2.HistoryRequest, _Mapping]] = ..., read_index: _Optional[_Union[_reading_pb2.ReadIndexRequest, _Mapping]] = ..., call_tool: _Optional[_Union[_tools_pb2.CallToolRequest, _Mapping]] = ..., save: _Optional[_Union[_writing_pb2.SaveRequest, _Mapping]] = ..., update: _Optional[_Union[_writing_pb2.UpdateRequest, _Mapping]] = ..., delete: _Optional[_Union[_writing_pb2.DeleteRequest, _Mapping]] = ..., transition: _Optional[_Union[_writing_pb2.TransitionRequest, _Mapping]] = ..., call: _Optional[_Union[_writing_pb2.CallRequest, _Mapping]] = ..., link: _Optional[_Union[_writing_pb2.LinkRequest, _Mapping]] = ..., unlink: _Optional[_Union[_writing_pb2.UnlinkRequest, _Mapping]] = ..., search: _Optional[_Union[_context_pb2.SearchRequest, _Mapping]] = ..., resolve: _Optional[_Union[_context_pb2.ResolveRequest, _Mapping]] = ..., pack: _Optional[_Union[_context_pb2.PackRequest, _Mapping]] = ..., merge: _Optional[_Union[_writing_pb2.MergeRequest, _Mapping]] = ..., handoff: _Optional[_Union[_context_pb2.HandoffRequest, _Mapping]] = ..., checkpoint: _Optional[_Union[_writing_pb2.CheckpointRequest, _Mapping]] = ..., rollback: _Optional[_Union[_writing_pb2.RollbackRequest, _Mapping]] = ..., undo: _Optional[_Union[_writing_pb2.UndoRequest, _Mapping]] = ..., inbox: _Optional[_Union[_memory_pb2.InboxRequest, _Mapping]] = ..., claim: _Optional[_Union[_memory_pb2.ClaimRequest, _Mapping]] = ..., release: _Optional[_Union[_memory_pb2.ReleaseRequest, _Mapping]] = ..., sweep: _Optional[_Union[_writing_pb2.SweepRequest, _Mapping]] = ..., read_blob: _Optional[_Union[_reading_pb2.ReadBlobRequest, _Mapping]] = ..., set_fact: _Optional[_Union[_memory_pb2.SetFactRequest, _Mapping]] = ..., note: _Optional[_Union[_memory_pb2.NoteRequest, _Mapping]] = ..., send: _Optional[_Union[_memory_pb2.SendRequest, _Mapping]] = ..., alias: _Optional[_Union[_memory_pb2.AliasRequest, _Mapping]] = ..., subscribe: _Optional[_Union[_memory_pb2.SubscribeRequest, _Mapping]] = ..., advance: _Optional[_Union[_memory_pb2.AdvanceRequest, _Mapping]] = ..., add_turns: _Optional[_Union[_memory_pb2.AddTurnsRequest, _Mapping]] = ..., recall: _Optional[_Union[_context_pb2.RecallRequest, _Mapping]] = ..., edited: _Optional[_Union[_value_pb2.Entity, _Mapping]] = ...) -> None: ...

class TransactResponse(_message.Message):
    __slots__ = ("header", "failure", "written", "changes", "repeat", "begin", "get", "batch_get", "find", "query", "history", "read_index", "call_tool", "save", "update", "delete", "transition", "call", "link", "unlink", "search", "resolve", "pack", "merge", "handoff", "checkpoint", "rollback", "undo", "inbox", "claim", "release", "sweep", "read_blob", "set_fact", "note", "send", "alias", "subscribe", "advance", "add_turns", "recall")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    WRITTEN_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    BEGIN_FIELD_NUMBER: _ClassVar[int]
    GET_FIELD_NUMBER: _ClassVar[int]
    BATCH_GET_FIELD_NUMBER: _ClassVar[int]
    FIND_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    READ_INDEX_FIELD_NUMBER: _ClassVar[int]
    CALL_TOOL_FIELD_NUMBER: _ClassVar[int]
    SAVE_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    TRANSITION_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    UNLINK_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    RESOLVE_FIELD_NUMBER: _ClassVar[int]
    PACK_FIELD_NUMBER: _ClassVar[int]
    MERGE_FIELD_NUMBER: _ClassVar[int]
    HANDOFF_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    ROLLBACK_FIELD_NUMBER: _ClassVar[int]
    UNDO_FIELD_NUMBER: _ClassVar[int]
    INBOX_FIELD_NUMBER: _ClassVar[int]
    CLAIM_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    SWEEP_FIELD_NUMBER: _ClassVar[int]
    READ_BLOB_FIELD_NUMBER: _ClassVar[int]
    SET_FACT_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    SEND_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIBE_FIELD_NUMBER: _ClassVar[int]
    ADVANCE_FIELD_NUMBER: _ClassVar[int]
    ADD_TURNS_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    header: _common_pb2.Header
    failure: _common_pb2.Failure
    written: _containers.RepeatedCompositeFieldContainer[_value_pb2.Entity]
    changes: _containers.RepeatedCompositeFieldContainer[_common_pb2.Change]
    repeat: bool
    begin: _timestamp_pb2.Timestamp
    get: _reading_pb2.GetResponse
    batch_get: _reading_pb2.BatchGetResponse
    find: _reading_pb2.FindResponse
    query: _reading_pb2.QueryResponse
    history: _reading_pb2.HistoryResponse
    read_index: _reading_pb2.ReadIndexResponse
    call_tool: _tools_pb2.CallToolResponse
    save: _writing_pb2.SaveResponse
    update: _writing_pb2.UpdateResponse
    delete: _writing_pb2.DeleteResponse
    transition: _writing_pb2.TransitionResponse
    call: _writing_pb2.CallResponse
    link: _writing_pb2.LinkResponse
    unlink: _writing_pb2.UnlinkResponse
    search: _context_pb2.SearchResponse
    resolve: _context_pb2.ResolveResponse
    pack: _context_pb2.PackResponse
    merge: _writing_pb2.MergeResponse
    handoff: _context_pb2.HandoffResponse
    checkpoint: _writing_pb2.CheckpointResponse
    rollback: _writing_pb2.RollbackResponse
    undo: _writing_pb2.UndoResponse
    inbox: _memory_pb2.InboxResponse
    claim: _memory_pb2.ClaimResponse
    release: _memory_pb2.ReleaseResponse
    sweep: _writing_pb2.SweepResponse
    read_blob: _reading_pb2.ReadBlobResponse
    set_fact: _memory_pb2.SetFactResponse
    note: _memory_pb2.NoteResponse
    send: _memory_pb2.SendResponse
    alias: _memory_pb2.AliasResponse
    subscribe: _memory_pb2.SubscribeResponse
    advance: _memory_pb2.AdvanceResponse
    add_turns: _memory_pb2.AddTurnsResponse
    recall: _context_pb2.RecallResponse
    def __init__(self, header: _Optional[_Union[_common_pb2.Header, _Mapping]] = ..., failure: _Optional[_Union[_common_pb2.Failure, _Mapping]] = ..., written: _Optional[_Iterable[_Union[_value_pb2.Entity, _Mapping]]] = ..., changes: _Optional[_Iterable[_Union[_common_pb2.Change, _Mapping]]] = ..., repeat: _Optional[bool] = ..., begin: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., get: _Optional[_Union[_reading_pb2.GetResponse, _Mapping]] = ..., batch_get: _Optional[_Union[_reading_pb2.BatchGetResponse, _Mapping]] = ..., find: _Optional[_Union[_reading_pb2.FindResponse, _Mapping]] = ..., query: _Optional[_Union[_reading_pb2.QueryResponse, _Mapping]] = ..., history: _Optional[_Union[_reading_pb2.HistoryResponse, _Mapping]] = ..., read_index: _Optional[_Union[_reading_pb2.ReadIndexResponse, _Mapping]] = ..., call_tool: _Optional[_Union[_tools_pb2.CallToolResponse, _Mapping]] = ..., save: _Optional[_Union[_writing_pb2.SaveResponse, _Mapping]] = ..., update: _Optional[_Union[_writing_pb2.UpdateResponse, _Mapping]] = ..., delete: _Optional[_Union[_writing_pb2.DeleteResponse, _Mapping]] = ..., transition: _Optional[_Union[_writing_pb2.TransitionResponse, _Mapping]] = ..., call: _Optional[_Union[_writing_pb2.CallResponse, _Mapping]] = ..., link: _Optional[_Union[_writing_pb2.LinkResponse, _Mapping]] = ..., unlink: _Optional[_Union[_writing_pb2.UnlinkResponse, _Mapping]] = ..., search: _Optional[_Union[_context_pb2.SearchResponse, _Mapping]] = ..., resolve: _Optional[_Union[_context_pb2.ResolveResponse, _Mapping]] = ..., pack: _Optional[_Union[_context_pb2.PackResponse, _Mapping]] = ..., merge: _Optional[_Union[_writing_pb2.MergeResponse, _Mapping]] = ..., handoff: _Optional[_Union[_context_pb2.HandoffResponse, _Mapping]] = ..., checkpoint: _Optional[_Union[_writing_pb2.CheckpointResponse, _Mapping]] = ..., rollback: _Optional[_Union[_writing_pb2.RollbackResponse, _Mapping]] = ..., undo: _Optional[_Union[_writing_pb2.UndoResponse, _Mapping]] = ..., inbox: _Optional[_Union[_memory_pb2.InboxResponse, _Mapping]] = ..., claim: _Optional[_Union[_memory_pb2.ClaimResponse, _Mapping]] = ..., release: _Optional[_Union[_memory_pb2.ReleaseResponse, _Mapping]] = ..., sweep: _Optional[_Union[_writing_pb2.SweepResponse, _Mapping]] = ..., read_blob: _Optional[_Union[_reading_pb2.ReadBlobResponse, _Mapping]] = ..., set_fact: _Optional[_Union[_memory_pb2.SetFactResponse, _Mapping]] = ..., note: _Optional[_Union[_memory_pb2.NoteResponse, _Mapping]] = ..., send: _Optional[_Union[_memory_pb2.SendResponse, _Mapping]] = ..., alias: _Optional[_Union[_memory_pb2.AliasResponse, _Mapping]] = ..., subscribe: _Optional[_Union[_memory_pb2.SubscribeResponse, _Mapping]] = ..., advance: _Optional[_Union[_memory_pb2.AdvanceResponse, _Mapping]] = ..., add_turns: _Optional[_Union[_memory_pb2.AddTurnsResponse, _Mapping]] = ..., recall: _Optional[_Union[_context_pb2.RecallResponse, _Mapping]] = ...) -> None: ...
